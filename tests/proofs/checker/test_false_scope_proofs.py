"""Scopes, recursive procedures and decoration-time state that must agree with CPython and icontract."""

import itertools
import runpy
import textwrap

import pytest
from icontract import ViolationError

from provenn_proofs import Verdict
from provenn_proofs.checker.verifier import Checker

pytestmark = pytest.mark.usefixtures("disable_search")


def check_function(function, bound=None):
    return Checker().prove(function, bound, has_exact_types=True, timeout=10)


@pytest.mark.parametrize(
    ("recursive_case", "model_result"),
    [
        ("all(write(items, 0) for _ in range(1))\n            return items[1]", 2),
        ("any(write(items, 0) for _ in (1, 2) for _ in range(1))\n            return items[1]", 2),
        ("any(v for v in (write(items, 0) for i in (1, 2) for j in (1,)))\n            return items[1]", 8),
        ("return [x + write(items, 0) for x, _ in itertools.pairwise(items) for j in (1,)][1]", 6),
    ],
)
def test_write_by_recursive_call_is_not_lost(load_module, recursive_case, model_result):
    function = load_module(f"""
    import itertools

    def write(items, depth):
        if depth > 0:
            {recursive_case}
        items[1] += 3
        return 1

    @ensure(lambda result: result == {model_result})
    def f():
        return write([1, 2, 3], 1)
    """).f
    result = check_function(function, 2)
    assert result.verdict is Verdict.UNSUPPORTED
    assert "a write" in result.reason
    with pytest.raises(ViolationError):
        function()


@pytest.mark.parametrize(("condition", "value"), [("validate(n) is None", "None"), ("validate(n) == 1", "1")])
def test_procedure_that_fails_to_lower_in_candidate_is_not_reused(load_module, condition, value):
    """Inference lowers the postcondition first, as a candidate invariant, and ignores `Unsupported`."""
    function = load_module(f"""
    def validate(n):
        if n > 0:
            validate(n - 1)
            if n == 50:
                {{}}["missing"]
        return {value}

    @ensure(lambda n: {condition})
    def f(n: int) -> int:
        total = 0
        for _ in range(n):
            total += 1
        return total
    """).f
    assert check_function(function).verdict is Verdict.UNSUPPORTED
    with pytest.raises(KeyError):
        function(50)


def test_recursive_call_without_write_is_supported_in_comprehension(load_module):
    function = load_module("""
    def count_leaves(depth):
        return 1 if depth == 0 else sum(count_leaves(depth - 1) for _ in range(2))

    @ensure(lambda result: result == [4])
    def f():
        counts = []
        counts.append(count_leaves(2))
        return counts
    """).f
    assert check_function(function, 2).verdict in (Verdict.PROVED, Verdict.BOUNDED)


@pytest.mark.parametrize(
    ("condition", "is_admitted"),
    [
        ("any(v for v in (10 // y > 0 for y in (1, n) for _ in (0,)))", True),
        ("any(10 // y > 0 for y in [1, n])", True),
        ("10 // n > 0", False),
    ],
)
def test_recursive_precondition_excludes_input_only_if_python_raises(load_module, condition, is_admitted):
    function = load_module(f"""
    def is_valid(n, depth):
        return is_valid(n, depth - 1) if depth > 0 else {condition}

    @require(lambda n: 0 <= n <= 1 and is_valid(n, 1))
    @ensure(lambda result: result != 0)
    def f(n: int):
        return n
    """).f
    assert (check_function(function, 2).verdict in (Verdict.PROVED, Verdict.BOUNDED)) is not is_admitted
    with pytest.raises(ViolationError if is_admitted else ZeroDivisionError):
        function(0)


SHADOWING_EXPRESSIONS = [
    "[x for x in [2]]",
    "[(lambda: x)() for x in [2]]",
    "[[x for x in [2]] for _ in [0]]",
]
READING_EXPRESSIONS = ["x", "[x for _ in [0]][0]", "(lambda: x)()", "sum(x for _ in [0])"]


@pytest.mark.parametrize(
    ("shadowing", "reading"), [*itertools.product(SHADOWING_EXPRESSIONS, READING_EXPRESSIONS)]
)
def test_comprehension_target_that_shadows_free_variable_is_unsupported(load_module, shadowing, reading):
    module = load_module(f"""
    x = 1

    @ensure(lambda result: result == 1)
    def read_global():
        return ({shadowing}, {reading})[1]

    @ensure(lambda x, result: result == x)
    def read_local(x: int):
        return ({shadowing}, {reading})[1]

    @ensure(lambda x, result: result == x)
    def read_in_inner_function(x: int):
        return (lambda: ({shadowing}, {reading})[1])()

    def create_closure(x):
        @ensure(lambda result: result == 1)
        def read_free_variable():
            return ({shadowing}, {reading})[1]

        return read_free_variable
    """)
    assert module.read_global() == module.read_local(1) == 1
    for function in (module.read_global, module.read_local):
        assert check_function(function).verdict is Verdict.PROVED
    for function in (module.read_in_inner_function, module.create_closure(1)):
        assert "the comprehension variable `x`" in check_function(function).reason


FAILING_CALLS = {
    "tuple subclass with only `_fields`": (
        """
        class Pair(tuple):
            _fields = ("items",)

        @ensure(lambda result: result == 1)
        def f():
            return len(Pair((1, 2)))
        """,
        ViolationError,
    ),
    "global tuple with a field that does not exist": (
        """
        class Box(tuple):
            _fields = ("item",)

        BOX = Box((1,))

        @ensure(lambda result: result == 1)
        def f():
            return BOX.item
        """,
        AttributeError,
    ),
    "named tuple with an overridden signature": (
        """
        import inspect

        class Point(NamedTuple):
            x: int
            y: int

        class Swapped(Point):
            __signature__ = inspect.signature(lambda y, x: None)

        @ensure(lambda result: result == 2)
        def f():
            return Swapped(x=1, y=2).x
        """,
        ViolationError,
    ),
    "default that is replaced after decoration": (
        """
        @require(lambda n: n > 0)
        def get_value(n: int = -1):
            return n

        get_value.__wrapped__.__defaults__ = (1,)

        @ensure(lambda result: result > 0)
        def f():
            return get_value()
        """,
        ViolationError,
    ),
    "range as the default of a closure that leaves its loop": (
        """
        @ensure(lambda result: result == 0)
        def f():
            count = 0
            while True:
                get_count = lambda indices=range(count): len(indices)
                if count > 2:
                    break
                count += 1
            return get_count()
        """,
        ViolationError,
    ),
}


@pytest.mark.parametrize("name", FAILING_CALLS)
def test_function_with_failing_call_is_unsupported(load_module, name):
    source, exception = FAILING_CALLS[name]
    function = load_module(source).f
    assert check_function(function).verdict is Verdict.UNSUPPORTED
    with pytest.raises(exception):
        function()


@pytest.mark.parametrize(
    ("is_first_enabled", "name", "exception"),
    [(False, "first", TypeError), (True, "second", AttributeError), (True, "first", None)],
)
def test_enabled_postcondition_needs_enabled_snapshot(tmp_path, is_first_enabled, name, exception):
    source = f"""
        from icontract import ensure, snapshot

        @snapshot(lambda n: n, name="first", enabled={is_first_enabled})
        @snapshot(lambda n: n, name="second", enabled=False)
        @ensure(lambda OLD, n: OLD.second == n, enabled=False)
        @ensure(lambda OLD, n: OLD.{name} == n)
        def f(n: int):
            return n
    """
    (path := tmp_path / "snapshots.py").write_text(textwrap.dedent(source), encoding="utf-8")
    function = runpy.run_path(str(path))["f"]
    if exception is None:
        assert check_function(function).verdict is Verdict.PROVED
        assert function(1) == 1
    else:
        assert "a disabled snapshot" in check_function(function).reason
        with pytest.raises(exception):
            function(1)


@pytest.mark.parametrize(
    "statement",
    [
        "for i in range(get_same(n), round(n)):  # unsupported\n            pass",
        "for i in range(\n            round(n),  # unsupported\n        ):\n            pass",
        "for i in (x for x in get_same([n])):  # unsupported\n            pass",
        "for i, j in itertools.pairwise(items):  # unsupported\n            items[0] = 1",
        "n = get_same(n) + round(n)  # unsupported",
    ],
)
def test_unsupported_construct_is_reported_at_its_line(load_module, statement):
    function = load_module(f"""
    import itertools

    def get_same(value):
        return value

    @ensure(lambda result: result is None)
    def f(n: int, items: list[int]):
        {statement}
    """).f
    path = function.__wrapped__.__code__.co_filename
    with open(path, encoding="utf-8") as file:
        line = next(number for number, text in enumerate(file, 1) if "# unsupported" in text)
    assert f".py:{line}: " in check_function(function).reason


@pytest.mark.parametrize(
    "statements",
    [
        ["return (range(len(xs[n:])) if n != 4711 else None) is not None"],
        ["return (range(n * n + 1 if 100 // (n * n + 1) else 0) if n != 4711 else None) is not None"],
        ["return (create_getter(100 // (n * n + 1)) if n != 4711 else None) is not None"],
        ["return (None if n == 4711 else create_getter(xs[n:])) is not None"],
        ["value = range(len(xs[n:])) if n != 4711 else None", "return value is not None"],
        [
            "value = None",
            "if n != 4711: value = create_getter(n)",
            "if n == 0: value = 1",
            "return value is not None",
        ],
        [
            "value = None",
            "for i in range(4711, n): value = range(i)",
            "if n < 4711: value = 1",
            "return value is not None",
        ],
        [
            "value = True",
            "if n != 4711: value = create_getter(n)",
            "if n == 0: value = False",
            "return value is not True",
        ],
    ],
)
def test_unrepresentable_value_is_not_compared(load_module, statements):
    function = load_module(f"""
    def create_getter(value):
        return lambda: value

    @ensure(lambda result: result)
    def f(xs: list[int], n: int) -> bool:
        {"\n        ".join(statements)}
    """).f
    assert check_function(function).verdict is Verdict.UNSUPPORTED
    with pytest.raises(ViolationError):
        function([], 4711)


def test_unrepresentable_value_may_be_overwritten(load_module):
    function = load_module("""
    @ensure(lambda result: result)
    def f(n: int) -> bool:
        value = None
        for i in range(n):
            value = range(i)
        if n == 0:
            value = 1
        value = 2
        return value is not None
    """).f
    assert check_function(function).verdict is Verdict.PROVED


@pytest.mark.parametrize("bound", [None, 2])
@pytest.mark.parametrize(
    ("value", "expression"),
    [
        ("range(depth + 3)", "len(value)"),
        ("(range(depth + 3), 0)", "len(value[0])"),
        ("lambda: 3", "value()"),
    ],
)
def test_recursive_result_does_not_refer_to_local_variables(load_module, value, expression, bound):
    function = load_module(f"""
    def create_value(depth):
        if depth <= 0:
            return {value}
        return create_value(depth - 1)

    @require(lambda n: 0 <= n <= 2)
    @ensure(lambda result: result != 3)
    def f(n: int) -> int:
        value = create_value(n)
        return {expression}
    """).f
    assert check_function(function, bound).verdict is Verdict.UNSUPPORTED
    with pytest.raises(ViolationError):
        function(2)
