"""The search finds a minimal failing program, which fails when it is pasted into the module."""

import operator

import pytest

from provenn_proofs import Verdict, prove
from provenn_proofs.checker.refutation.search import api, crosshair_search

# The source, in which the function to check is `f` unless it is named first, and the counterexample.
FUNCTIONS = {
    "string": ("@ensure(lambda result: result)\ndef f(text: str): return text.strip() == text", "f(' ')"),
    "string literal": ("def f(text: str): assert text != 'open sesame'", "f('open sesame')"),
    "pattern": (
        "@require(lambda line: re.fullmatch(r'mem\\[\\d+\\] = [0-9]+', line))\n"
        "def f(line: str): return 1 / int(line.split()[-1])",
        "f('mem[0] = 0')",
    ),
    "compiled pattern with a final newline": (
        "WORD = re.compile('^(north|south)$')\n@require(lambda word: WORD.match(word) is not None)\n"
        "def f(word: str): return {'north': 1, 'south': 2}[word]",
        "f('north\\n')",
    ),
    "pattern in a predicate": (
        "def is_code(text): return re.fullmatch('[X-Z]{3}-7', text)\n"
        "@require(lambda codes: all(is_code(code) for code in codes))\n"
        "def f(codes: list[str]): assert not codes",
        "f(['XXX-7'])",
    ),
    "header line": (
        "@require(lambda lines: len(lines) == 4 and lines[0] == 'P1')\n"
        "@require(lambda lines: all(re.fullmatch('#+', line) for line in lines[1:]))\n"
        "def f(lines: list[str]): assert False",
        "f(['P1', '#', '#', '#'])",
    ),
    "narrow range": (
        "@require(lambda year, name: 1900 <= year < 2000 and len(name) == 9)\n"
        "def f(year: int, name: str): assert year < 1999",
        "f(1999, 'aaaaaaaaa')",
    ),
    "dictionary": (
        "@require(lambda table, key: key in table)\n"
        "def f(table: Mapping[str, int], key: str): 1 / table[key]",
        "f({'': 0}, '')",
    ),
    "set": ("def f(items: set[int]): return min(items)", "f(set())"),
    "tuple for an iterable": ("def f(items: Iterable[int]): return items + []", "f(())"),
    "iterator": ("def f(items: Iterator[int]): return next(items)", "f(iter([]))"),
    "generator": ("def f(count: int):\n yield 1\n yield 1 / count", "list(f(0))"),
    "deque": ("def f(queue: collections.deque[int]): queue.pop()", "f(collections.deque([]))"),
    "enum": (
        "class Color(enum.Enum):\n RED = 1\n BLUE = 2\ndef f(color: Color): assert color is Color.RED",
        "f(Color.BLUE)",
    ),
    "literal": ("def f(mode: Literal['read', 'write']): assert mode == 'read'", "f('write')"),
    "new type": ("Id = NewType('Id', int)\ndef f(key: Id): 1 / key", "f(Id(0))"),
    "type parameter": ("def f[T](items: list[T], item: T): items.index(item)", "f([], 0)"),
    "recursive alias": (
        "type Tree = int | list[Tree]\ndef f(tree: Tree): assert tree != [[]]",
        "f([[]])",
    ),
    "typed dictionary": (
        "class Row(TypedDict):\n name: str\ndef f(row: Row): row['name'][0]",
        "f({'name': ''})",
    ),
    "callable": ("def f(key: Callable[[str], int]): 1 / key('')", "f(lambda *args: 0)"),
    "variadic and keyword-only": ("def f(*items: int, base: int): max(items)", "f(*[], base=0)"),
    "default": ("def f(items: list[str], width: int = 0): 1 / width", "f([])"),
    "class that the module does not import": (
        "def f(value: __import__('fractions').Fraction): 1 / value",
        "from fractions import Fraction; f(Fraction(0, 1))",
    ),
    "array": (
        "import numpy as np\n@ensure(lambda values, result: len(result) == len(values))\n"
        "def f(values: np.ndarray): return np.diff(values)",
        "f(np.array([0.0], np.float64).reshape(1))",
    ),
    "other decorator": (
        "@functools.cache\n@ensure(lambda result: result)\ndef f(text: str): return text",
        "f('')",
    ),
    "snapshot": (
        "@snapshot(lambda items: len(items), name='count')\n"
        "@ensure(lambda items, OLD: len(items) == OLD.count + 1)\n"
        "def f(items: set[bool], item: bool): items.add(item)",
        "f({False}, False)",
    ),
    "infinite recursion": ("def f(flag: bool): return f(flag)", "f(False)"),
    "randomness": (
        "import random\ndef f(flag: bool): assert random.random() < 0.5",
        "import random; random.seed(0); f(False)",
    ),
    "undocumented exception": (
        "def f(flag: bool):\n ''':raises KeyError: unlike a ValueError'''\n raise ValueError('too large')",
        "f(False)",
    ),
}
ACCOUNT = """
@invariant(lambda self: self._balance >= 0)
class Account:
    def __init__(self):
        self._balance = 0
    @require(lambda amount: amount > 0)
    def deposit(self, amount: int) -> None:
        self._balance += amount
    @require(lambda self, amount: 0 < amount <= self._balance)
    def withdraw(self, amount: int) -> None:
        self._balance -= amount + 1
    @property
    def share(self) -> float:
        return 1 / self._balance
    @share.setter
    def share(self, value: bool) -> None:
        self._balance = value - 1
"""
SHAPES = """
class Shape(DBC):
    @abc.abstractmethod
    @require(lambda factor: factor > 0)
    @ensure(lambda result: result > 0)
    def scale(self, factor: int) -> int: ...
    def invert(self) -> float:
        return 1 / (self.scale(1) - 1)
class Square(Shape):
    @require(lambda side: side > 0)
    def __init__(self, side: int):
        self.side = side
    @require(lambda factor: factor == 0)
    def scale(self, factor: int) -> int:
        return self.side * factor
def f(shapes: list[Shape]): assert not shapes
"""
# The source, the name of the member, and the counterexample.
MEMBERS = {
    "method after other calls": (
        ACCOUNT,
        "Account.withdraw",
        "account = Account(); account.deposit(1); account.withdraw(1)",
    ),
    "getter": (ACCOUNT, "Account.share", "Account().share"),
    "setter": (ACCOUNT, "Account.share.fset", "Account().share = False"),
    "inherited postcondition": (SHAPES, "Square.scale", "Square(1).scale(0)"),
    "method of an abstract class": (SHAPES, "Shape.invert", "Square(1).invert()"),
    "argument of an abstract class": (SHAPES, "f", "f([Square(1)])"),
    "constructor": (
        "@invariant(lambda self: self.name)\nclass A:\n def __init__(self, name: str): self.name = name",
        "A.__init__",
        "A('')",
    ),
    "invariant of a subclass": (
        "class A:\n size = 1\n def clear(self): self.size = 0\n"
        "@invariant(lambda self: self.size)\nclass B(A): ...",
        "B.clear",
        "B().clear()",
    ),
    "class method": (
        "class A:\n @classmethod\n def parse(cls, text: str) -> Self: int(text)",
        "A.parse",
        "A.parse('')",
    ),
    "dataclass": (
        "@invariant(lambda self: self.count > 70)\n@dataclass\nclass A:\n count: int\n"
        " tags: list[str] = dataclasses.field(default_factory=list)\n def remove(self): self.count -= 1",
        "A.remove",
        "A(71).remove()",
    ),
    "named tuple": ("class A(NamedTuple):\n name: str\ndef f(a: A): a.name[0]", "f", "f(A(''))"),
    "subclass of str": (
        "class Name(str):\n @require(lambda text: re.fullmatch('[A-Z]+', text))\n"
        " def __new__(cls, text: str) -> 'Name': return str.__new__(cls, text)\ndef f(name: Name): name[1]",
        "f",
        "f(Name('A'))",
    ),
    "subclass of list": (
        "class Stack(list[int]):\n def peek(self): return self[-1]",
        "Stack.peek",
        "Stack([]).peek()",
    ),
    "generic class": (
        "@dataclass\nclass Box[T]:\n item: T\ndef f(box: Box[str]): box.item[0]",
        "f",
        "f(Box(''))",
    ),
}
CASES = {name: (source, "f", call) for name, (source, call) in FUNCTIONS.items()} | MEMBERS


@pytest.mark.parametrize(("source", "name", "expected"), CASES.values(), ids=CASES)
@pytest.mark.usefixtures("disable_crosshair")
def test_minimal_counterexample_fails_when_pasted(load_module, search, source, name, expected):
    module = load_module(source)
    result = search(operator.attrgetter(name)(module))
    assert (result.verdict, result.counterexample) == (Verdict.REFUTED, expected), result
    with pytest.raises(Exception) as raised:
        exec(result.counterexample, dict(vars(module)))
    is_violation = raised.typename == "ViolationError"
    assert ("violates" if is_violation else f"raises {raised.typename}") in result.reason


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f(key: int, name: str): assert key * 7 != 86415 + len(name)", "f(12345, '')"),
        (
            "@dataclass\nclass A:\n key: int\n@ensure(lambda result: result != 86415)\n"
            "def f(a: A): return a.key * 7",
            "f(A(12345))",
        ),
    ],
)
def test_crosshair_solves_for_a_value(load_module, search, monkeypatch, source, expected):
    monkeypatch.setattr(api, "search_with_hypothesis", lambda *arguments: None)
    monkeypatch.setattr(crosshair_search, "PATH_SECONDS", 600.0)
    assert search(load_module(source).f).counterexample == expected


def test_classes_of_another_module_are_imported(load_module, search, tmp_path):
    (tmp_path / "search_parts.py").write_text(
        "import dataclasses, enum\nKind = enum.Enum('Kind', 'BOLT NUT')\n"
        "@dataclasses.dataclass\nclass Part:\n kind: Kind\n"
        "@dataclasses.dataclass\nclass Order:\n part: Part\n"
    )
    module = load_module(
        "from search_parts import Order\ndef f(order: Order): assert order.part.kind.value == 1"
    )
    expected = "from search_parts import Part; from search_parts import Kind; f(Order(Part(Kind.NUT)))"
    assert search(module.f).counterexample == expected


def test_frame_violation_is_found(load_module, search):
    result = search(load_module("@modifies()\ndef f(words: list[str]): words.append('')").f)
    assert (result.counterexample, result.reason) == (
        "f([])",
        "changes `words`, which @modifies does not list",
    )


def test_reason_names_result_and_condition(load_module, search):
    module = load_module("class A: ...\n@ensure(lambda result: result is None)\ndef f(): return A()")
    outcome, site = search(module.f).reason.splitlines()
    assert outcome == "returns <A object>, which violates its contract"
    assert site.endswith(".py:10: postcondition fails, in `result is None`")


@pytest.mark.usefixtures("disable_crosshair")
def test_seed_determines_the_search(load_module, search):
    module = load_module("@require(lambda a, b: a * b % 7 == 3)\ndef f(a: int, b: int, text: str): ...")
    first, second, other = (search(module.f, seed).reason for seed in (0, 0, 1))
    assert first == second != other


def test_prove_searches_an_unsupported_function(load_module):
    module = load_module("@ensure(lambda result: result)\ndef f(text: str): return eval('text')")
    result = prove(module.f)
    assert (result.name, result.verdict, result.counterexample) == ("f", Verdict.REFUTED, "f('')")
    assert prove(module.f, explain=True).verdict is Verdict.UNSUPPORTED
