"""A new check sees a change to a class, a type hint or a module that an earlier check has read."""

import pytest

from provenn_proofs.checker.verifier import Checker

SOURCE = """
    import types

    settings = types.ModuleType("settings")
    settings.limits = types.ModuleType("limits")
    settings.limits.DEFAULT = 1.0

    class Record(NamedTuple):
        value: int

    @ensure(lambda record, x, result: result == 1 and record.value == record.value and x == x)
    def count_fields(record: Record, x: int) -> int:
        return len(record)

    @require(lambda a: len(a) > 0 and a[0] == 2**53 + 1)
    @ensure(lambda result: isinstance(result, float))
    def get_first(a: Ints):
        first = settings.limits.DEFAULT
        if len(a) > 0:
            first = a[0]
        return first
"""


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("count_fields", "Record.__len__ = lambda self: 0"),
        ("count_fields", "Record.__annotations__['value'] = float"),
        ("count_fields", "count_fields.__wrapped__.__annotations__['x'] = float"),
        ("get_first", "settings.limits.DEFAULT = 1"),
    ],
)
def test_proof_does_not_survive_a_change(load_module, name, change):
    namespace = vars(load_module(SOURCE))
    assert Checker(explain=True).prove(namespace[name], has_exact_types=True)
    exec(change, namespace)
    assert not Checker(explain=True).prove(namespace[name], has_exact_types=True)
