"""A fingerprint changes with every dependency of a function, and with nothing else."""

import typing

import pytest

from provenn_proofs.driver.incremental import compute_job_fingerprint
from provenn_proofs.driver.jobs import create_target_jobs

HEADER = """\
import abc, collections, dataclasses, enum, functools, math, os, random, re, statistics, sys, time, typing
from fractions import Fraction

import icontract
import numpy as np
from icontract import ensure, require, snapshot

from provenn_spec import Floats, Ints, modifies, unaliased
"""
READER = "@ensure(lambda: True)\ndef f(x: int) -> int: return VALUE"
HINTED = "@ensure(lambda: True)\ndef f(x: VALUE) -> int: return 0"
# A module with the marker `§`, and the two texts that replace it.
CHANGES = {
    "int and bool": (f"VALUE = §\n{READER}", "1", "True"),
    "int and float": (f"VALUE = [§]\n{READER}", "1", "1.0"),
    "signed zero": (f"VALUE = (§,)\n{READER}", "0.0", "-0.0"),
    "huge int": (f"VALUE = 10**9000 + §\n{READER}", "0", "1"),
    "list and tuple": (f"VALUE = §\n{READER}", "[1]", "(1,)"),
    "nesting": (f"VALUE = §\n{READER}", "[[1], 2]", "[[1, 2]]"),
    "aliased rows": (f"VALUE = §\n{READER}", "[[0]] * 2", "[[0], [0]]"),
    "cycle": (f"VALUE = [§]\nVALUE.append(VALUE)\n{READER}", "1", "2"),
    "dict order": (f"VALUE = dict(§)\n{READER}", "a=1, b=1", "b=1, a=1"),
    "set": (f"VALUE = {{'a', 'b', §}}\n{READER}", "'c'", "'d'"),
    "set order": (f"VALUE = set(§)\n{READER}", "[0, 8]", "[8, 0]"),
    "defaultdict": (f"VALUE = collections.defaultdict(§)\n{READER}", "int", "float"),
    "deque": (f"VALUE = collections.deque([], §)\n{READER}", "1", "2"),
    "Counter": (f"VALUE = collections.Counter(§)\n{READER}", "'a'", "'aa'"),
    "Fraction": (f"VALUE = Fraction(1, §)\n{READER}", "2", "3"),
    "range": (f"VALUE = range(§)\n{READER}", "2", "3"),
    "pattern": (f"VALUE = re.compile('a', §)\n{READER}", "re.A", "re.I"),
    "array": (f"VALUE = np.zeros(5000)\nVALUE[2500] = §\n{READER}", "1", "2"),
    "dtype": (f"VALUE = np.zeros(1, §)\n{READER}", "np.int64", "np.float64"),
    "NumPy scalar": (f"VALUE = np.float64(§)\n{READER}", "1", "2"),
    "NumPy function": (f"VALUE = np.§\n{READER}", "sum", "max"),
    "ufunc": (f"VALUE = np.§\n{READER}", "sqrt", "isnan"),
    "built-in function": (f"VALUE = math.§\n{READER}", "floor", "ceil"),
    "bound method": (f"VALUE = [§].count\n{READER}", "1", "2"),
    "partial": (f"VALUE = functools.partial(max, §)\n{READER}", "1", "2"),
    "undefined name": (f"§ = 1\n{READER}", "OTHER", "VALUE"),
    "shadowed built-in": ("§ = min\n@ensure(lambda: True)\ndef f(x: int): return max(x, 0)", "other", "max"),
    "global with the name of a comprehension variable": (
        "n = §\n@ensure(lambda: True)\ndef f(x: int): return [n for n in range(x)] + [n]",
        "1",
        "2",
    ),
    "default": (f"N = §\ndef VALUE(y=N): return y\ndel N\n{READER}", "1", "2"),
    "keyword default": (f"N = §\ndef VALUE(*, y=N): return y\ndel N\n{READER}", "1", "2"),
    "closure": (f"VALUE = (lambda n: lambda: n)(\n§\n)\n{READER}", "1", "2"),
    "memoized callee": (f"N = §\n@functools.cache\ndef VALUE(): return N\n{READER}", "1", "2"),
    "generated code": (f"N = §\nexec('def VALUE(): return N')\n{READER}", "1", "2"),
    "replaced code": (f"def VALUE(): ...\nVALUE.__code__ = eval('lambda: §').__code__\n{READER}", "1", "2"),
    "contract of a callee": (f"@require(lambda: §)\ndef VALUE(): ...\n{READER}", "True", "False"),
    "contract added later": (f"{READER}\nf = §(f)", "require(lambda x: x)", "ensure(lambda x: x)"),
    "contract in a branch that is not taken": (
        f"def VALUE(): ...\n{READER}\nif not math: VALUE = §(VALUE)",
        "print",
        "require(lambda: False)",
    ),
    "snapshot": (f"N = §\nc = snapshot(lambda x: x + N, 'x')\n@c\n{READER}", "1", "2"),
    "frame condition": (f"{READER}\nmodifies(§)(f)", "'x'", ""),
    "unaliased": (f"{READER}\n§(f)", "unaliased", "id"),
    "documented exception": (
        "class Failure(§): ...\n@ensure(lambda: True)\ndef f(x: int):\n '''Raises: Failure'''",
        "KeyError",
        "ValueError",
    ),
    "local hint": ("VALUE = §\n@ensure(lambda: True)\ndef f(x: int):\n y: VALUE = x", "int", "float"),
    "alias": (f"VALUE = §\n{HINTED}", "list[int]", "list[float]"),
    "union": (f"VALUE = int | §\n{HINTED}", "None", "float"),
    "type statement": (f"type VALUE = list[Item]\nItem = §\n{HINTED}", "int", "float"),
    "generic alias": (f"type A[T] = list[T]\nVALUE = A[§]\n{HINTED}", "int", "float"),
    "string hint": ("Item = §\n@ensure(lambda: True)\ndef f(x: 'list[Item]'): ...", "int", "float"),
    "unresolved hint": ("§ = int\n@ensure(lambda: True)\ndef f(x: 'VALUE'): ...", "OTHER", "VALUE"),
    "kernel array": (f"VALUE = §\n{HINTED}", "Ints", "Floats"),
    "array hint": (f"import numpy.typing\nVALUE = np.typing.NDArray[np.§]\n{HINTED}", "int64", "float64"),
    "Literal": (f"VALUE = typing.Literal[§]\n{HINTED}", "1", "True"),
    "NewType": (f"VALUE = typing.NewType('VALUE', §)\n{HINTED}", "int", "float"),
    "TypeVar": (f"VALUE = typing.TypeVar('VALUE', bound=§)\n{HINTED}", "int", "float"),
    "NamedTuple field": (f"Item = §\nclass VALUE(typing.NamedTuple):\n a: Item\n{HINTED}", "int", "float"),
    "namedtuple order": (f"VALUE = collections.namedtuple('VALUE', §)\n{HINTED}", "'a b'", "'b a'"),
    "replaced method": (f"class VALUE(typing.NamedTuple):\n a: int\nVALUE.§ = len\n{HINTED}", "b", "count"),
    "dataclass default": (f"N = §\n@dataclasses.dataclass\nclass VALUE:\n a: int = N\n{HINTED}", "1", "2"),
    "frozen instance": (
        f"@dataclasses.dataclass(frozen=True, slots=True)\nclass A:\n a: int\nVALUE = A(§)\n{READER}",
        "1",
        "2",
    ),
    "attribute": (f"class A: ...\nVALUE = A()\nVALUE.a = §\n{READER}", "1", "2"),
    "property": (f"N = §\nclass VALUE:\n @property\n def a(self): return N\n{HINTED}", "1", "2"),
    "base class": (f"class A:\n a = §\nclass VALUE(A): ...\n{HINTED}", "1", "2"),
    "subclass": (f"class VALUE: ...\nclass B(VALUE):\n a = §\n{HINTED}", "1", "2"),
    "generic class": (f"N = §\nclass VALUE[T]:\n a = N\n{HINTED}", "1", "2"),
    "virtual subclass": (
        f"class A(abc.ABC): ...\nclass B: ...\nA.register(§)\nVALUE = A, B\n{READER}",
        "B",
        "bytes",
    ),
    "class invariant": (
        f"N = §\n@icontract.invariant(lambda self: N)\nclass VALUE(icontract.DBC):\n"
        f" def g(self): ...\n{HINTED}",
        "1",
        "2",
    ),
    "Enum": (f"N = §\nclass VALUE(enum.Enum):\n A = N\n{HINTED}", "1", "2"),
    "IntEnum": (f"N = §\nclass VALUE(enum.IntEnum):\n A = N\n{HINTED}", "1", "2"),
    "float_info": ("N = §\n@ensure(lambda: True)\ndef f(): return sys.float_info.max * N", "1", "2"),
}
UNREADABLE_BODIES = [
    "return os.getenv('HOME')",
    "return os.environ['HOME']",
    "return open('data.txt').read()",
    "return time.time()",
    "return random.random()",
    "return np.random.rand()",
    "return np.loadtxt('data.txt')",
    "return globals()['N']",
    "return eval('N')",
    "return getattr(math, 'pi')",
    "return sys.modules['math']",
    "return f.__globals__['N']",
    "import helpers",
    "return ITERATOR",
    "return OBJECTS",
    "return get_cached()",
    "return LARGE",
]
UNREADABLE_GLOBALS = """\
ITERATOR, OBJECTS, LARGE = iter([1]), np.array([None]), [[] for _ in range(100_000)]
get_cached = functools.cache(lambda: 1)
get_cached()
"""


@pytest.fixture
def fingerprint_source(project):
    def fingerprint_source(source, name="f"):
        project.write(subject=HEADER + source + "\n")
        project.unload_modules()
        job = next(job for job in create_target_jobs(f"subject.py::{name}") if job.function_name)
        return compute_job_fingerprint(job)

    return fingerprint_source


@pytest.mark.parametrize("case", CHANGES)
def test_digest_covers_dependency_but_not_other_code(fingerprint_source, case):
    template, first, second = CHANGES[case]
    digest = fingerprint_source(template.replace("§", first)).digest
    assert fingerprint_source(template.replace("§", second)).digest != digest
    other_code = "UNUSED = 1\n\ndef get_unused():\n return UNUSED\n"
    assert fingerprint_source(other_code + template.replace("§", first)).digest == digest


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("class A:\n def g(self): return §\n @ensure(lambda: True)\n def f(self): return self.g()", "A.f"),
        ("class A:\n @ensure(lambda: True)\n def f(self): ...\nclass B(A):\n a = §", "A.f"),
        ("class A:\n a = §\n @ensure(lambda: True)\n def f(self): ...\nf = A.f", "f"),
        ("class A:\n a = §\nA.f = ensure(lambda: True)(lambda self: self.a)", "A.f"),
    ],
)
def test_digest_of_a_method_covers_its_class(fingerprint_source, template, name):
    first, second = (fingerprint_source(template.replace("§", text), name).digest for text in "12")
    assert first != second


@pytest.mark.parametrize("body", UNREADABLE_BODIES)
def test_unreadable_dependency_has_no_fingerprint(fingerprint_source, body):
    assert fingerprint_source(f"{UNREADABLE_GLOBALS}@ensure(lambda: True)\ndef f(x: int):\n {body}") is None


def test_local_names_do_not_refer_to_globals(fingerprint_source):
    assert fingerprint_source(
        "@ensure(lambda input: input)\ndef f(input: int, time: int): return input + time"
    )


@pytest.mark.parametrize(
    ("expression", "attribute", "replacement"),
    [
        ("math.floor(x)", "math.floor", abs),
        ("math.tau", "math.tau", 6.0),
        ("divmod(x, 2)", "builtins.divmod", lambda a, b: (a // b, a % b)),
        ("statistics.variance([x])", "statistics._ss", lambda data, c: None),
        ("Fraction(x)", "fractions.Fraction.conjugate", lambda self: 0),
        ("Fraction(x)", "fractions.Fraction.numerator", property(lambda self: 0)),
        ("provenn_spec.frames.is_unchanged_outside", "provenn_spec.frames.is_same_float", lambda a, b: True),
    ],
)
def test_digest_covers_replaced_library_code(
    fingerprint_source, monkeypatch, expression, attribute, replacement
):
    source = f"import provenn_spec\n@ensure(lambda: True)\ndef f(x: int): return {expression}"
    digest = fingerprint_source(source).digest
    monkeypatch.setattr(attribute, replacement)
    assert fingerprint_source(source).digest != digest


def test_digest_does_not_depend_on_lazy_attributes_of_a_library(fingerprint_source, monkeypatch):
    source = f"VALUE = typing.Final\n{READER}"
    monkeypatch.delitem(vars(typing), "ForwardRef", raising=False)
    digest = fingerprint_source(source).digest
    assert typing.ForwardRef and fingerprint_source(source).digest == digest


def test_module_that_shadows_the_standard_library_is_user_code(project, fingerprint_source):
    source = "import sched\n@ensure(lambda: True)\ndef f(x: int): return sched.get_value()"
    project.write(sched="VALUE = [1]\ndef get_value(): return VALUE\n")
    digest = fingerprint_source(source).digest
    project.replace("sched", "1", "2")
    assert fingerprint_source(source).digest != digest
