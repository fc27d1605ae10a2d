"""Plain Python whose model must not exclude an input, miss an exception or lose an alias."""

import runpy
import subprocess
import sys
import textwrap

import pytest
from icontract import ViolationError

from provenn_proofs import Verdict
from provenn_proofs.checker.verifier import Checker

DEFINITIONS = """
    import typing

    WEIGHTS, LIMIT = {0.5: 1, None: 1}, 3

    class Point(NamedTuple):
        x: int

        def __sub__(self, other):
            return Point(self.x - other.x)

        def __setitem__(self, index, value):
            pass

    class PositiveType(type):
        def __instancecheck__(cls, value):
            return value > 0

    class Positive(metaclass=PositiveType):
        pass

    class InclusiveType(type):
        def __subclasscheck__(cls, other):
            return True

    class Inclusive(metaclass=InclusiveType):
        pass

    class Swapped(tuple):
        _fields = ("first", "second")

        def __new__(cls, first, second):
            return tuple.__new__(cls, (second, first))

    class Patched(NamedTuple):
        first: int
        second: int

    Patched.first = Patched.second

    class IncrementingType(type):
        def __call__(cls, x):
            return tuple.__new__(cls, (x + 1,))

    class Incremented(Point, metaclass=IncrementingType):
        pass

    class Disguised(Point):
        __class__ = int

    def write_point(point):
        point[0] = 1
        return True

    def read_annotated_global():
        (LIMIT): int
        return LIMIT > 0

    def is_ordered_if_bound(n):
        if n > 0:
            items = [1, 2]
        return all(items[i] <= items[i + 1] for i in range(min(n, 1)))

    @require(lambda exponents: all(2**k < 1 for k in exponents))
    def require_negative(exponents):
        return True

    @require(lambda exponents: require_negative(exponents))
    @ensure(lambda result: result)
    def require_negative_indirectly(exponents: tuple[int, ...]):
        return True

    @ensure(lambda result: result == 1)
    def take_reserved_name(result):
        return 1

    @ensure(lambda items, result: result == len(items) and result <= 2**56)
    def count_items(items: list[int]) -> int:
        return len(items)
"""


def get_verdict(function):
    """Return the verdict of the proof alone: sampling or a bounded check would hide a false proof."""
    return Checker(explain=True).prove(function, has_exact_types=True, timeout=5).verdict


@pytest.mark.parametrize(
    "condition",
    [
        "isinstance(n, int | None)",
        "'%s' % None is not None",
        "Fraction(1, None) > 0",
        "WEIGHTS[0.5] > 0",
        "WEIGHTS[None] > 0",
        "np.ones(1)[None] > 0",
        "np.ones(1)[0][None] > 0",
        "(Point(2) - Point(1)).x > 0",
        "write_point(Point(1))",
        "read_annotated_global()",
        "is_ordered_if_bound(n)",
        "any(v for v in (10 // y > 0 for y in (1, n) for _ in (0,)))",
        "any(v for v in (w for w in (10 // y > 0 for y in (1, n) for _ in (0,))))",
        "require_negative_indirectly(tuple(-1 for _ in range(1)))",
    ],
)
def test_precondition_that_python_evaluates_excludes_no_input(load_module, condition):
    source = f"""
    @require(lambda n: n != 0 or {condition})
    @ensure(lambda result: result != 0)
    def f(n: int) -> int:
        return n
    """
    function = load_module(DEFINITIONS + source).f
    assert get_verdict(function) is Verdict.UNKNOWN
    with pytest.raises(ViolationError, match="result != 0"):
        function(0)


@pytest.mark.parametrize(("enabled", "verdict"), [(True, Verdict.PROVED), (False, Verdict.UNKNOWN)])
def test_only_enabled_precondition_of_callee_excludes_input(tmp_path, enabled, verdict):
    source = f"""
        from icontract import ensure, require

        @require(lambda n: n > 0, enabled={enabled})
        @ensure(lambda result: result)
        def accept_positive(n: int) -> bool:
            return True

        @require(lambda n: accept_positive(n))
        @ensure(lambda result: result > 0)
        def f(n: int) -> int:
            return n
    """
    (path := tmp_path / "callee.py").write_text(textwrap.dedent(source), encoding="utf-8")
    function = runpy.run_path(str(path))["f"]
    assert get_verdict(function) is verdict
    with pytest.raises(ViolationError, match="n > 0" if enabled else "result > 0"):
        function(0)


@pytest.mark.parametrize(
    ("condition", "exception"),
    [
        ("isinstance((items * 0 + (1,)) * 2, list)", ViolationError),
        ("items.append is not None", AttributeError),
        ("min([1], default=(x for x in None)) == 1", TypeError),
        ("(x for x in len(items)) is not None", TypeError),
        ("[].count(x for x in None) == 0", TypeError),
        ("not isinstance(1, typing.Any)", TypeError),
        ("not isinstance(1, Positive)", ViolationError),
        ("isinstance(1, Inclusive)", ViolationError),
        ("Swapped(1, 2)[0] == 1", ViolationError),
        ("Patched(1, 2).first == 1", ViolationError),
        ("Incremented(1).x == 1", ViolationError),
        ("not isinstance(Disguised(1), int)", ViolationError),
        ("sum([], 'text') is not None", TypeError),
        ("sorted([], reverse=np.ones(2)) == []", ValueError),
        ("take_reserved_name(0) == 1", TypeError),
        (
            "any(v for v in (i == 0 or count_items([0] * 2**60) > 0 for i in (0, 1))) and False",
            ViolationError,
        ),
    ],
)
def test_false_condition_is_not_proved(load_module, condition, exception):
    source = f"""
    @require(lambda items: isinstance(items, tuple))
    @ensure(lambda result: result)
    def f(items: Sequence[int]) -> bool:
        return {condition}
    """
    function = load_module(DEFINITIONS + source).f
    assert get_verdict(function) is Verdict.UNKNOWN
    with pytest.raises(exception):
        function(())


FAILING_CALLS = {
    "write in a generator that any() stops": (
        """
        @ensure(lambda result: result == 0)
        def f():
            items = [1, 1]
            any(x for x in (items.pop() for i in (1, 2) for j in (1,)))
            return len(items)
        """,
        (),
        ViolationError,
    ),
    "write between the elements of a generator": (
        """
        @ensure(lambda result: result == 3)
        def f():
            items = [0]
            return [len(x) for x in (items for i in (1, 2) for j in (1,) if items.append(1) is None)][0]
        """,
        (),
        ViolationError,
    ),
    "type parameter that hides a variable": (
        """
        @ensure(lambda n, result: result == n)
        def f(n: int):
            def get_parameter[n]():
                return n

            return get_parameter()
        """,
        (1,),
        ViolationError,
    ),
    "snapshot with a default": (
        """
        @snapshot(lambda n, offset=2: n + offset, name="total")
        @ensure(lambda OLD, n: OLD.total == n + 2)
        def f(n: int):
            pass
        """,
        (1,),
        TypeError,
    ),
    "condition with a contract": (
        """
        @require(lambda result: result > 0)
        def is_valid(result):
            return True

        @ensure(is_valid)
        def f(n: int):
            return n
        """,
        (0,),
        ViolationError,
    ),
    "argument that a recursive function returns": (
        """
        def get_same(items, depth):
            return items if depth <= 0 else get_same(items, depth - 1)

        @require(lambda depth: depth == 0)
        @ensure(lambda items, result: result == len(items) - 1)
        def f(items: list[None], depth: int):
            alias = get_same(items, depth)
            items.append(None)
            return len(alias)
        """,
        ([], 0),
        ViolationError,
    ),
    "row that is stored in one of two lists": (
        """
        @ensure(lambda result: len(result[0]) == 1 and len(result[1]) == 1)
        def create_pair(flag: bool):
            row = [0]
            first, second = [[0]], [row]
            (first if flag else second)[0] = row
            return first[0], row

        @ensure(lambda result: result == 1)
        def f():
            left, right = create_pair(True)
            right.append(1)
            return len(left)
        """,
        (),
        ViolationError,
    ),
    "argument that reaches a local list through another argument": (
        """
        @require(lambda row, alias: len(row) == 1 and len(alias) == 1 and alias[0] == 0)
        @require(lambda grids, row, alias: len(grids) == 0)
        @ensure(lambda alias: alias[0] == 0)
        def f(grids: list[list[list[int]]], row: list[int], alias: list[int | None]):
            grid = [[0]]
            grid[0][0] = 0
            grids.append(grid)
            grids[-1][0] = row
            grid[0][0] = 1
        """,
        ([], *[[0]] * 2),
        ViolationError,
    ),
    "parameter with the name of a Skolem constant": (
        """
        @ensure(lambda result: len(result) >= 0)
        def f(any: tuple[int, ...]):
            return [1 // x for x in any]
        """,
        ((0,),),
        ZeroDivisionError,
    ),
    "annotation that a property hides": (
        """
        class OwnerType(type):
            claim = property(lambda cls: lambda formula: 1 // 0)

        class Owner(metaclass=OwnerType):
            claim = claim

        @ensure(lambda result: result is None)
        def f():
            Owner.claim(lambda: True)
        """,
        (),
        ZeroDivisionError,
    ),
    "unpacked hint in a type alias": (
        """
        type Items = tuple[int, *tuple[int, ...]]

        @ensure(lambda items: len(items) == 2)
        def f(items: Items):
            pass
        """,
        ((1,),),
        ViolationError,
    ),
}


@pytest.mark.parametrize("name", FAILING_CALLS)
def test_function_with_failing_call_is_not_proved(load_module, name):
    source, arguments, exception = FAILING_CALLS[name]
    function = load_module(source).f
    assert get_verdict(function) in (Verdict.UNKNOWN, Verdict.UNSUPPORTED)
    with pytest.raises(exception):
        function(*arguments)


@pytest.mark.parametrize(
    "condition",
    [
        "Fraction(1.5, None) == Fraction(3, 2)",
        "read_annotated_global()",
        "isinstance((), Sequence) and not isinstance(1, Inclusive)",
        "Point(1).x == 1",
        "sum(i * j for i in (1, 2) for j in (1, 2)) == 9",
        "any(v > 0 for v in (i + j for i in (0, 1) for j in (0,)))",
    ],
)
def test_true_condition_is_proved(load_module, condition):
    source = f"""
    @ensure(lambda result: result)
    def f() -> bool:
        return {condition}
    """
    function = load_module(DEFINITIONS + source).f
    assert get_verdict(function) is Verdict.PROVED
    assert function()


def test_replaced_default_is_read_again(load_module):
    module = load_module("""
        def get_value(value=1):
            return value

        @ensure(lambda result: result == 1)
        def f() -> int:
            return get_value()
    """)
    assert get_verdict(module.f) is Verdict.PROVED
    module.get_value.__defaults__ = (2,)
    assert get_verdict(module.f) is Verdict.UNKNOWN


def test_lambdas_without_columns_are_not_confused(tmp_path):
    source = """
        from icontract import ensure
        from provenn_proofs import prove

        is_false, is_true = lambda result: result != 0, lambda result: result == 0

        @ensure(is_false)
        def f() -> int:
            return 0

        print(prove(f).verdict.name)
    """
    (path := tmp_path / "lambdas.py").write_text(textwrap.dedent(source), encoding="utf-8")
    command = [sys.executable, "-B", "-X", "no_debug_ranges", str(path)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "REFUTED\n"
