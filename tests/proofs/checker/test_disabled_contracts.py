"""`prove` checks or reports a contract that icontract does not enforce, and a class invariant."""

import sys

import pytest

from provenn_proofs import Verdict, prove
from tests.support.cli import start_python, wait_for_exit

HEADER = """\
import functools
import math
from typing import NamedTuple

import icontract
from icontract import ensure, require, snapshot
"""
TRUE_CONTRACT = "@ensure(lambda result: result >= 0)\n"
TARGET = "def f(x: int) -> int:\n    return abs(x)\n"
CONDITION = "lambda x, result: result == x"
DISABLED = f"ensure({CONDITION}, enabled=False)"
SYNTAX_VARIANTS = {
    "keyword": f"@ensure({CONDITION}, enabled=False)\n{{target}}",
    "slow": f"@icontract.ensure({CONDITION}, enabled=icontract.SLOW)\n{{target}}",
    "positional": f"@ensure({CONDITION}, None, icontract.aRepr, False)\n{{target}}",
    "keyword condition": f"@ensure(enabled=0, condition={CONDITION})\n{{target}}",
    "alias": f"from icontract import ensure as post\n@post({CONDITION}, **{{'enabled': False}})\n{{target}}",
    "named condition": f"same = {CONDITION}\n@ensure(same, enabled=False)\n{{target}}",
    "module call": "@ensure(lambda x, result: result == x + math.floor(0.5), enabled=False)\n{target}",
    "partial": f"slow = functools.partial(ensure, enabled=False)\n@slow({CONDITION})\n{{target}}",
    "factory": f"def slow(c):\n    return ensure(c, enabled=False)\n@slow({CONDITION})\n{{target}}",
    "helper with two contracts": (
        f"def both(g):\n    g = ensure({CONDITION}, enabled=False)(g)\n"
        "    return ensure(lambda result: result > -1)(g)\n@both\n{target}"
    ),
    "assignment": f"{{target}}f = ensure({CONDITION}, enabled=False)(f)\n",
    "annotated assignment": f"{{target}}f: object = ensure({CONDITION}, enabled=False)(f)\n",
    "helper with local import": (
        "def slow(g):\n    import icontract as library\n"
        f"    return library.ensure({CONDITION}, enabled=False)(g)\n@slow\n{{target}}"
    ),
    "method": (
        f"class Checks:\n    def create(self): return ensure({CONDITION}, enabled=False)\n"
        "    def apply(self, g): return self.create()(g)\nchecks = Checks()\n@checks.apply\n{target}"
    ),
    "snapshot": (
        "@snapshot(lambda x: x, name='x', enabled=False)\n"
        "@ensure(lambda OLD, result: result == OLD.x, enabled=False)\n{target}"
    ),
}
UNREADABLE = {
    "another name": f"{{target}}g = ensure({CONDITION}, enabled=False)(f)\n",
    "instance": f"same = ensure({CONDITION}, enabled=False)\n@same\n{{target}}",
    "conditional assignment": f"{{target}}if icontract.SLOW:\n    f = ensure({CONDITION})(f)\n",
    "conditional decorator": f"@(ensure({CONDITION}) if not icontract else lambda g: g)\n{{target}}",
    "dictionary": f"table = {{'a': {DISABLED}}}\n@table['a']\n{{target}}",
    "removed from dictionary": f"table = {{'a': {DISABLED}}}\n@table.pop('a')\n{{target}}",
    "attribute": f"import types\nchecks = types.SimpleNamespace(a={DISABLED})\n@checks.a\n{{target}}",
    "getattr": f"import sys\nsame = {DISABLED}\n@getattr(sys.modules[__name__], 'same')\n{{target}}",
    "instance and helper": (
        f"same = {DISABLED}\ndef both(g): return require(lambda: True)(ensure(lambda: True)(g))\n"
        "@same\n@both\n{target}"
    ),
    "deleted name": f"same = {DISABLED}\n@same\n{{target}}del same\n",
    "rebound name": f"same = {DISABLED}\n@same\n{{target}}same = ensure(lambda: True)\n",
    "rebound condition": f"same = {CONDITION}\n@ensure(same, enabled=False)\n{{target}}same = lambda: True\n",
    "loop": f"{{target}}for decorator in {DISABLED}, lambda g: g:\n    f = decorator(f)\n",
    "tuple assignment": f"{{target}}f, _ = {DISABLED}(f), 0\n",
    "keyword argument": f"{{target}}f = {DISABLED}(func=f)\n",
    "stored result": f"{{target}}table = {{'a': {DISABLED}(f)}}\n",
    "rebinding in function": f"{{target}}def install():\n    global f\n    f = {DISABLED}(f)\ninstall()\n",
}


@pytest.fixture
def import_source(tmp_path, monkeypatch):
    """Return a function that imports `source` without enabling its disabled contracts."""

    def import_source(source):
        path = tmp_path / "subject.py"
        path.write_text(HEADER + source)
        module = type(sys)("subject")
        module.__file__ = str(path)
        monkeypatch.setitem(sys.modules, "subject", module)
        exec(compile(path.read_text(), path, "exec"), vars(module))
        return module

    return import_source


@pytest.mark.parametrize("other_contract", ["", TRUE_CONTRACT], ids=["alone", "with another"])
@pytest.mark.parametrize("variant", SYNTAX_VARIANTS)
def test_false_disabled_contract_is_refuted(import_source, variant, other_contract):
    function = import_source(SYNTAX_VARIANTS[variant].replace("{target}", other_contract + TARGET)).f
    assert function(-1) == 1
    result = prove(function)
    assert (result.verdict, result.counterexample) == (Verdict.REFUTED, "f(-1)"), result
    assert function(-1) == 1


@pytest.mark.parametrize("variant", SYNTAX_VARIANTS)
def test_true_disabled_contract_is_proved(import_source, variant):
    target = "@require(lambda x: x >= 0, enabled=False)\n" + TARGET
    result = prove(import_source(SYNTAX_VARIANTS[variant].replace("{target}", target)).f)
    assert result.verdict is Verdict.PROVED, result


@pytest.mark.parametrize("other_contract", ["", TRUE_CONTRACT], ids=["alone", "with another"])
@pytest.mark.parametrize("variant", UNREADABLE)
def test_unreadable_disabled_contract_is_reported(import_source, variant, other_contract):
    result = prove(import_source(UNREADABLE[variant].replace("{target}", other_contract + TARGET)).f)
    assert result.verdict is Verdict.UNSUPPORTED and "disabled contract of f" in result.reason, result


@pytest.mark.parametrize(("enabled", "verdict"), [(True, Verdict.REFUTED), (False, Verdict.UNSUPPORTED)])
def test_local_name_is_not_resolved_as_global(import_source, enabled, verdict):
    module = import_source(
        f"limit = 0\ndef create(limit):\n    {TRUE_CONTRACT}"
        f"    @ensure(lambda result: result >= limit, enabled={enabled})\n"
        "    def f(x: int) -> int:\n        return abs(x)\n    return f\nf = create(5)\n"
    )
    assert prove(module.f).verdict is verdict


@pytest.mark.parametrize(
    "body",
    [
        "@ensure(lambda result: result >= limit, enabled={enabled})\n    @both\n    {target}",
        "{target}\n    f = ensure(lambda result: result >= limit, enabled={enabled})(both(f))",
    ],
    ids=["decorator", "rebinding"],
)
@pytest.mark.parametrize(("enabled", "verdict"), [(True, Verdict.REFUTED), (False, Verdict.UNSUPPORTED)])
def test_disabled_contract_of_inner_function_is_reported(import_source, body, enabled, verdict):
    body = body.format(enabled=enabled, target="def f(x: int) -> int: return abs(x)")
    module = import_source(
        "def both(g): return require(lambda: True)(ensure(lambda: True)(g))\n"
        f"def create(limit):\n    {body}\n    return f\n"
    )
    assert prove(module.create(5)).verdict is verdict


def test_enabled_contract_applied_by_call_is_checked(import_source):
    module = import_source(
        f"{TARGET}variants = [ensure(lambda result: result >= 0)(f), ensure({CONDITION})(f)]\n"
    )
    assert [prove(variant).verdict for variant in module.variants] == [Verdict.PROVED, Verdict.REFUTED]


def test_enabled_helper_applied_under_another_name_is_checked(import_source):
    helper = "def nonnegative(g): return ensure(lambda result: result >= 0)(g)\n"
    assert prove(import_source(f"{helper}{TARGET}g = nonnegative(f)\n").g).verdict is Verdict.PROVED


def test_disabled_class_invariant_applied_by_call_is_reported(import_source):
    module = import_source(
        "class Size(NamedTuple):\n    n: int\n"
        "Size = icontract.invariant(lambda self: self.n >= 0, enabled=False)(Size)\n"
        f"{TRUE_CONTRACT}def construct(x: int) -> int:\n    return abs(Size(x).n)\n"
    )
    result = prove(module.construct)
    assert result.verdict is Verdict.UNSUPPORTED and "class invariant of Size" in result.reason, result


@pytest.mark.parametrize("contract", ["require(lambda x: x > 0", f"ensure({CONDITION}"])
@pytest.mark.parametrize("bound", [None, 2])
def test_disabled_callee_contract_is_checked(import_source, contract, bound):
    caller = f"{TRUE_CONTRACT}def g(x: int) -> int:\n    return f(x)\n"
    result = prove(import_source(f"@{contract}, enabled=False)\n{TARGET}{caller}").g, bound)
    assert not result and "x" in result.reason, result


def test_unrelated_decorator_is_not_reevaluated(import_source):
    register = "calls = []\ndef register(g):\n    calls.append(g)\n    return g\n@register\n"
    module = import_source(register + TRUE_CONTRACT + TARGET)
    assert prove(module.f) and len(module.calls) == 1


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("name", ["Size", "construct", "read"])
@pytest.mark.usefixtures("disable_search")
def test_class_invariant_is_reported(import_source, enabled, name):
    module = import_source(
        f"@icontract.invariant(lambda self: self.n >= 0, enabled={enabled})\n"
        "class Size(NamedTuple):\n    n: int\n"
        f"{TRUE_CONTRACT}def construct(x: int) -> int:\n    return abs(Size(x).n)\n"
        f"{TRUE_CONTRACT}def read(size: Size) -> int:\n    return size.n\n"
    )
    result = prove(getattr(module, name))
    assert result.verdict is Verdict.UNSUPPORTED and "class invariant of Size" in result.reason, result


def test_method_with_class_invariant_is_reported(import_source):
    module = import_source(
        "@icontract.invariant(lambda self: False)\nclass Account:\n    def close(self):\n        pass\n"
    )
    result = prove(module.Account.close)
    assert result.verdict is Verdict.UNSUPPORTED and "invariant" in result.reason


def test_optimize_flag_causes_no_false_proof(tmp_path):
    path = tmp_path / "subject.py"
    path.write_text(
        f"{HEADER}from provenn_proofs import prove\n"
        f"{TRUE_CONTRACT}{TARGET}print(prove(f).verdict)\n"
        f"@ensure({CONDITION})\n{TARGET}print(prove(f).verdict)\n"
        f"@require(lambda x: x >= 0)\n@ensure({CONDITION})\n{TARGET}print(prove(f).verdict)\n"
        f"table = [ensure({CONDITION})]\n@table[0]\n{TRUE_CONTRACT}{TARGET}print(prove(f).verdict)\n"
        f"{TRUE_CONTRACT}def g(x: int) -> int:\n    if __debug__:\n        return -1\n    return 0\n"
        "print(prove(g).verdict)\n"
    )
    process = wait_for_exit(start_python("-O", path))
    assert process.returncode == 0, process.stderr
    assert process.stdout.split() == ["proved", "refuted", "proved", "unsupported", "unknown"]


@pytest.mark.parametrize("hint", ["Undefined", "math.undefined"])
def test_undefined_type_hint_is_unsupported(import_source, hint):
    module = import_source(
        f"def f(x: {hint}):\n    assert x == x\n    return abs(x)\n"
        f"class Pair(NamedTuple):\n    x: {hint}\ndef g(pair: Pair):\n    assert pair\n"
        f"{TRUE_CONTRACT}def caller(x: int) -> int:\n    return f(x)\n"
    )
    assert prove(module.f).verdict is prove(module.g).verdict is Verdict.UNSUPPORTED
    assert prove(module.caller).verdict is Verdict.PROVED
