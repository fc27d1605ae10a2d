"""Calls that are not valid, and exceptions that show no bug, refute nothing."""

import operator
import re

import pytest

from provenn_proofs import Verdict, prove
from provenn_proofs.checker.refutation.search.callees import Callee
from provenn_proofs.checker.refutation.search.exceptions import list_declared_exceptions

pytestmark = pytest.mark.usefixtures("disable_crosshair")

# In each, some call of `f` raises.
VALID = {
    "precondition that raises": "@require(lambda flag: 1 / flag)\ndef f(flag: bool): 1 / flag",
    "precondition with its own error": (
        "@require(lambda flag: flag, error=ValueError)\ndef f(flag: bool): 1 / flag"
    ),
    "precondition on all arguments": "@require(lambda _ARGS: _ARGS[0])\ndef f(flag: bool, /): 1 / flag",
    "constructor that raises": (
        "class A:\n def __init__(self, flag: bool): self.share = 1 / flag\ndef f(a: A): a.share"
    ),
    "method that breaks the invariant": (
        "@invariant(lambda self: self.size)\nclass A:\n size = 1\n def clear(self): self.size = 0\n"
        "def f(a: A): 1 / a.size"
    ),
    "invariant of a dataclass": (
        "@invariant(lambda self: self.flag)\n@dataclass\nclass A:\n flag: bool\nf = A.__init__"
    ),
    "documented base class": "def f(flag: bool):\n ''':raises ArithmeticError: if false'''\n 1 / flag",
    "exception documented by the class": (
        "class A:\n '''Raises:\n     ZeroDivisionError: if false\n '''\n"
        " def __init__(self, flag: bool): 1 / flag\nf = A.__init__"
    ),
    "exception documented by the overridden method": (
        "class A:\n def f(self):\n  ''':raises KeyError:'''\nclass B(A):\n def f(self): {}[0]\nf = B.f"
    ),
    "end of iteration": "class A:\n def __next__(self): raise StopIteration\nf = A.__next__",
    "stub method": "class A:\n def get(self): raise NotImplementedError\ndef f(a: A): a.get()",
    "root of a hierarchy": "class Node: ...\nclass Leaf(Node):\n size = 1\ndef f(node: Node): node.size",
    "memory": "def f(flag: bool): bytearray(flag * 2**40)",
    "size limit": "def f(flag: bool): [0] * (flag * 2**70)",
    "deep recursion": "def f(depth: Literal[0, 5000]): return depth and f(depth - 1)",
    "missing file": "def f(flag: bool): flag and open(__file__ + '.missing')",
    "guessed type": "def f(items: Any): len(items)",
    "argument that a decorator supplies": (
        "def inject(g): return functools.wraps(g)(lambda *args: g(*args, True) if args[1:] else g(True))\n"
        "@inject\ndef f(flag: bool, other: bool = True): 1 / flag"
    ),
    "failure after earlier calls only": (
        "calls = []\ndef f(flag: bool):\n calls.append(flag)\n assert len(calls) < 2"
    ),
}
NOT_SEARCHED = {
    "the parameter `value` has no type hint": "def f(value): assert False",
    "values of the type": "def f(value: Annotated[int, range(5)]): assert False",
    "Reader has no concrete subclass": "class Reader(Protocol): ...\ndef f(reader: Reader): assert False",
    "A cannot be constructed": "class A:\n def __init__(self, size): ...\ndef f(a: A): assert False",
    "it is a coroutine": "async def f(): assert False",
    "it is a context manager": "@contextlib.contextmanager\ndef f(): yield 1 / 0",
    "it is abstract": "class A(DBC):\n @abc.abstractmethod\n def f(self): assert False\nf = A.f",
    "it takes a kernel array": "from provenn_spec import Floats\ndef f(values: Floats): assert False",
}
DOCSTRINGS = {
    "Google": "Parse.\n\nArgs:\n    text: an OSError\n\nRaises:\n    ValueError: unlike a\n"
    "        TypeError.\n    errors.KeyError: see TypeError\n\nReturns:\n    TypeError: never",
    "NumPy": "Parse.\n\nRaises\n------\nValueError, errors.KeyError\n    Unlike a TypeError.\n\n"
    "See Also\n--------\nTypeError",
    "Sphinx": "Parse.\n\n:param text: an OSError\n:raises ValueError: unlike a TypeError\n"
    ":raise ~errors.KeyError: if empty\n:returns: TypeError",
    "Sphinx, with the class in the text": ":raise: :class:`ValueError` or :class:`errors.KeyError`",
    "one line": "Parse.\n\nRaises: ValueError or KeyError\n\nA TypeError is a bug.",
}


@pytest.mark.parametrize("source", VALID.values(), ids=VALID)
def test_valid_function_is_not_refuted(load_module, search, source):
    result = search(load_module(source).f)
    assert result.verdict is Verdict.UNSUPPORTED, result
    assert re.match(r"a construct\nno counterexample in [1-9]\d* generated call", result.reason), result


@pytest.mark.parametrize("cause", NOT_SEARCHED)
def test_reason_says_why_no_call_was_tried(load_module, search, cause):
    result = search(load_module(NOT_SEARCHED[cause]).f)
    assert result.verdict is Verdict.UNSUPPORTED
    assert result.reason.startswith(f"a construct\nno call was tried, because {cause}"), result


def test_reason_says_that_no_argument_was_valid(load_module, search):
    module = load_module("@require(lambda flag: flag is None)\ndef f(flag: bool): assert False")
    assert search(module.f).reason.endswith("no valid arguments were generated")


@pytest.mark.parametrize("docstring", DOCSTRINGS.values(), ids=DOCSTRINGS)
def test_documented_exceptions_are_read(docstring):
    def parse(): ...

    parse.__doc__ = docstring
    names = list_declared_exceptions(Callee(parse))
    assert {name for name in names if name.endswith("Error")} == {"ValueError", "KeyError"}


def test_documented_exception_does_not_excuse_a_postcondition(load_module, search):
    source = "@ensure(lambda result: result, error=ValueError)\ndef f():\n ''':raises ValueError:'''"
    assert search(load_module(source).f).counterexample == "f()"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("@require(lambda flag: flag, enabled=False)\ndef f(flag: bool): 1 / flag", "f"),
        (
            "@invariant(lambda self: True)\nclass A:\n @require(lambda flag: flag, enabled=False)\n"
            " def f(self, flag: bool): 1 / flag",
            "A.f",
        ),
        (
            "class A:\n @require(lambda flag: flag, enabled=False)\n"
            " def __init__(self, flag: bool): self.flag = flag\ndef f(a: A): 1 / a.flag",
            "f",
        ),
        (
            "@invariant(lambda self: True)\n@invariant(lambda self: self.flag, enabled=False)\n"
            "@dataclass\nclass A:\n flag: bool\ndef f(a: A): 1 / a.flag",
            "f",
        ),
    ],
    ids=["function", "method", "constructor", "invariant"],
)
def test_disabled_contract_restricts_the_arguments(tmp_path, monkeypatch, search, source, name):
    header = "from dataclasses import dataclass\nfrom icontract import invariant, require\n"
    module_name = f"disabled_{tmp_path.name}"  # unique, because sys.modules outlives the test
    (tmp_path / f"{module_name}.py").write_text(header + source)
    monkeypatch.syspath_prepend(tmp_path)
    result = search(operator.attrgetter(name)(__import__(module_name)))
    assert result.verdict is Verdict.UNSUPPORTED, result


def test_search_gives_no_success(load_module):
    module = load_module("@ensure(lambda result: result)\ndef f(flag: bool): return eval('True')")
    for result in (prove(module.f), prove(module.f, 3, accept="bounded")):
        assert result.verdict is Verdict.UNSUPPORTED and not result
        assert "no counterexample in 4 generated calls" in result.reason
