"""The second stage of inference proves more, prints what it selects, and is not trusted."""

import ast
import itertools
import re
import textwrap
from pathlib import Path

import pytest

from provenn_proofs import Verdict, prove
from provenn_proofs.checker.inference import horn, ranks, search
from provenn_proofs.checker.inference.equations import find_equations
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.sums import create_sum
from provenn_spec.annotations import enforce_annotations
from tests.support.cli import run_command_in_subprocess
from tests.support.mutation import load_source

EXAMPLES = Path(__file__).parents[3] / "examples" / "invariants"
HEADER = """\
from icontract import ensure, require, snapshot

from provenn_spec import decreases, ghost, invariant
"""

# Each program, and arguments on which its annotations are evaluated.
PROGRAMS = {
    "linear": (
        """
        @require(lambda n: n >= 0)
        @ensure(lambda result: result == 0)
        def target(n: int) -> int:
            level, i = 0, 0
            while i < n:
                level, i = level + 2, i + 1
            while i > 0:
                level, i = level - 2, i - 1
            return level
        """,
        (5,),
    ),
    "polynomial": (
        """
        @require(lambda b: b >= 0)
        @ensure(lambda a, b, result: result == a * b)
        def target(a: int, b: int) -> int:
            product = 0
            while b != 0:
                if b % 2 == 1:
                    product += a
                a, b = 2 * a, b // 2
            return product
        """,
        (-7, 13),
    ),
    "disjunction": (
        """
        @require(lambda m: m >= 0)
        @ensure(lambda result: result == 0)
        def target(m: int) -> int:
            height = 0
            for step in range(2 * m):
                height += 1 if step < m else -1
            return height
        """,
        (4,),
    ),
    "recursive specification": (
        """
        def compute_factorial(n: int) -> int:
            return 1 if n <= 0 else n * compute_factorial(n - 1)

        @ensure(lambda n, result: result == compute_factorial(n))
        def target(n: int) -> int:
            product = 1
            while n > 0:
                product, n = product * n, n - 1
            return product
        """,
        (6,),
    ),
    "flag without an index": (
        """
        @ensure(lambda items, result: result == (1 if any(item < 0 for item in items) else 0))
        def target(items: list[int]) -> int:
            has_negative = False
            for item in items:
                if item < 0:
                    has_negative = True
            if has_negative:
                return 1
            return 0
        """,
        ([3, -1, 2],),
    ),
    "quantifier over a modified list": (
        """
        @snapshot(lambda items: items[:], name="items")
        @ensure(lambda items, OLD: all(items[k] == OLD.items[len(items) - 1 - k] for k in range(len(items))))
        def target(items: list[int]) -> None:
            left, right = 0, len(items) - 1
            while left < right:
                items[left], items[right] = items[right], items[left]
                left, right = left + 1, right - 1
        """,
        ([1, 2, 3, 4, 5],),
    ),
    "lexicographic rank": (
        """
        @require(lambda a, b, base: a >= 0 and b >= 0 and base >= 0)
        @ensure(lambda result: result == 0)
        def target(a: int, b: int, base: int) -> int:
            while a > 0 or b > 0:
                if b > 0:
                    b -= 1
                else:
                    a, b = a - 1, base
            return a + b
        """,
        (2, 1, 3),
    ),
    "phase after many iterations": (
        """
        @ensure(lambda result: result == 75_000)
        def target() -> int:
            i = total = 0
            while i < 50_000:
                total += 1 if i < 25_000 else 2
                i += 1
            return total
        """,
        (),
    ),
    "inlined callee": (
        """
        def add_triple(value: int, count: int) -> int:
            while count > 0:
                value, count = value + 3, count - 1
            return value

        @require(lambda n: n >= 0)
        @ensure(lambda n, result: result == 6 * n)
        def target(n: int) -> int:
            return add_triple(add_triple(0, n), n)
        """,
        (3,),
    ),
    "names that collide with generated ones": (
        """
        @require(lambda n: n >= 0)
        @ensure(lambda n, n_entry, index, result: result == 2 * (n_entry + index) + 3 * n * (n + 1))
        def target(n: int, n_entry: int, index: int) -> int:
            k = n_entry + index
            while n != 0:
                k, n = k + 3 * n, n - 1
            return 2 * k
        """,
        (4, 100, 1000),
    ),
}

# No sampled input and no bounded check reaches the iteration that breaks the postcondition.
RARE_BUG = """
    @require(lambda n: n >= 0)
    @ensure(lambda n, result: result == 3 * n)
    def target(n: int, items: list[int]) -> int:
        total = 0
        for i in range(n):
            total += 4 if i == 1111 * 1111 else 3
        return total

    @require(lambda n: False)
    @ensure(lambda result: False)
    def prove_false(n: int) -> bool:
        return True

    def diverge(n: int) -> int:
        return diverge(n) + 1
    """


@pytest.fixture
def load_target(tmp_path):
    return lambda source, name="target": getattr(
        load_source(HEADER + textwrap.dedent(source), tmp_path), name
    )


def disable_second_stage(monkeypatch):
    monkeypatch.setattr(search.InvariantSearch, "run", lambda *arguments: None)


def paste_annotations(source, explanation):
    """Replace each loop header that `explanation` names by the lines under it."""
    lines = source.splitlines()
    blocks = re.findall(r":(\d+): inferred;.*\n((?: +.*\n)+)", explanation + "\n")
    for line_number, block in sorted(blocks, key=lambda pair: -int(pair[0])):
        indent = re.match(" *", lines[int(line_number) - 1])[0]
        lines[int(line_number) - 1] = textwrap.indent(textwrap.dedent(block), indent).rstrip()
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("name", PROGRAMS)
def test_inferred_annotations_can_be_pasted(name, tmp_path, monkeypatch):
    source, arguments = HEADER + textwrap.dedent(PROGRAMS[name][0]), PROGRAMS[name][1]
    original = load_source(source, tmp_path).target
    result = prove(original, explain=True)
    assert result.verdict is Verdict.PROVED, result
    annotated = load_source(paste_annotations(source, result.reason), tmp_path).target
    disable_second_stage(monkeypatch)
    assert prove(original, explain=True).verdict is Verdict.UNKNOWN
    assert prove(annotated, explain=True).verdict is Verdict.PROVED, result
    with enforce_annotations():
        annotated(*arguments)


def test_command_prints_only_the_necessary_annotations_as_valid_python(tmp_path):
    source = HEADER + textwrap.dedent(PROGRAMS["recursive specification"][0])
    (path := tmp_path / "product.py").write_text(source, encoding="utf-8")
    process = run_command_in_subprocess("prove --explain -j1", path)
    assert process.returncode == 0, process.stderr
    block = re.search(r"with:\n((?: +.*\n)+)", process.stdout)[1]
    assert ast.unparse(ast.parse(f"if True:\n{block}").body[0].body).splitlines() == [
        "n_entry = ghost(lambda: n)",
        "while n > 0:",
        "    invariant(lambda: product * compute_factorial(n) == compute_factorial(n_entry))",
    ]


@pytest.mark.parametrize("name", ["partition", "edit_distance", "matrix_product", "sift_down", "sieve"])
def test_example_is_proved(name, tmp_path):
    source = (EXAMPLES / f"{name}.py").read_text("utf-8")
    assert ("invariant(" in source) == (name in ("sift_down", "sieve"))
    result = prove(getattr(load_source(source, tmp_path), name), timeout=600)
    assert (result.verdict, result.reason) == (Verdict.PROVED, ""), result


@pytest.mark.parametrize(
    ("name", "original", "replacement"),
    [
        ("partition", "items[i] < pivot", "items[i] <= pivot"),
        ("edit_distance", "current = [i + 1]", "current = [i]"),
        ("matrix_product", "total += a", "total = a"),
        ("sift_down", "heap[child + 1] < heap[child]", "heap[child + 1] > heap[child]"),
        ("sieve", "multiple = 2 * factor", "multiple = 3 * factor"),
    ],
)
def test_example_with_bug_is_refuted(name, original, replacement, tmp_path):
    source = (EXAMPLES / f"{name}.py").read_text("utf-8")
    assert source.count(original) == 1
    function = getattr(load_source(source.replace(original, replacement), tmp_path), name)
    assert prove(function, bound=5).verdict is Verdict.REFUTED


def test_spacer_infers_invariants_without_sampled_states(load_target, monkeypatch):
    monkeypatch.setattr(search, "collect_traces", lambda *arguments: [])
    target = load_target("""
        @ensure(lambda result: result)
        def target(events: list[bool]) -> bool:
            readers, is_writing = 0, False
            for is_read in events:
                if is_read and not is_writing:
                    readers += 1
                elif readers == 0:
                    is_writing = not is_writing
            if is_writing:
                return readers == 0
            return True
        """)
    assert prove(target, explain=True).verdict is Verdict.PROVED
    monkeypatch.setattr(horn, "MAX_GOALS", 0)
    assert prove(target, explain=True).verdict is Verdict.UNKNOWN


def test_invariant_that_holds_on_every_sample_is_not_believed(load_target, monkeypatch):
    monkeypatch.setattr(horn, "MAX_STEPS", 100_000)
    assert prove(load_target(RARE_BUG), explain=True).verdict is Verdict.UNKNOWN
    assert prove(load_target(RARE_BUG.replace("4 if", "3 if")), explain=True).verdict is Verdict.PROVED


@pytest.mark.parametrize(
    "proposal",
    [
        "False",
        "total == 3 * i",
        "prove_false(i)",
        "target(n, items) == 3 * n",
        "diverge(i) == diverge(i) + 1 or True",
        "items.append(0) is None",
        "(total := 3 * i) == 3 * i",
        "items[len(items)] == 0 and False",
        "total == 3 * i or 1 // 0 == 0",
    ],
)
def test_false_or_impure_proposal_proves_nothing(proposal, load_target, monkeypatch):
    def solve_clauses(rules, goals, predicates, budget):
        return [(loop, proposal) for loop, _ in predicates.values()]

    monkeypatch.setattr(search, "collect_traces", lambda *arguments: [])
    monkeypatch.setattr(horn, "solve_clauses", solve_clauses)
    result = prove(load_target(RARE_BUG), explain=True)
    assert result.verdict is Verdict.UNKNOWN and "postcondition not proved" in result.reason, result


def test_false_ranking_function_is_not_believed(load_target, monkeypatch):
    monkeypatch.setattr(ranks, "propose_ranks", lambda program: ["n"])
    result = prove(
        load_target("""
        @ensure(lambda result: result <= 0)
        def target(n: int) -> int:
            while n > 0:
                n -= 0 if n == 1111 * 1111 else 1
            return n
        """),
        explain=True,
    )
    assert result.verdict is Verdict.UNKNOWN and "termination not proved" in result.reason, result


@pytest.mark.parametrize(("step", "expected"), [(1, Verdict.PROVED), (2, Verdict.REFUTED)])
def test_second_stage_is_skipped_after_a_quick_verdict(step, expected, load_target, monkeypatch):
    monkeypatch.setattr("provenn_proofs.checker.verifier.EARLY_SECONDS", 60.0)
    monkeypatch.setattr(search.InvariantSearch, "run", lambda *arguments: pytest.fail("the second stage ran"))
    target = load_target(f"""
        @ensure(lambda items, result: result == len(items))
        def target(items: list[int]) -> int:
            count = 0
            for _ in items:
                count += {step}
            return count
        """)
    assert prove(target).verdict is expected


def test_long_loop_is_not_refuted_before_the_second_stage(load_target, monkeypatch):
    monkeypatch.setattr("provenn_proofs.checker.verifier.EARLY_SECONDS", 60.0)
    target = load_target("""
        @ensure(lambda result: result == 3_000_003)
        def target() -> int:
            x = 0
            while x <= 3_000_000:
                x += 3
            return x
        """)
    assert prove(target).verdict is Verdict.PROVED


def test_failing_run_ends_the_search_before_any_proposal(load_target, monkeypatch):
    monkeypatch.setattr(search.InvariantSearch, "_filter_proposals", lambda self: pytest.fail("a round ran"))
    assert prove(load_target(RARE_BUG.replace("1111 * 1111", "4"))).verdict is Verdict.REFUTED


def test_runs_that_diverge_or_overflow_memory_are_cut_off(load_target):
    target = load_target("""
        @ensure(lambda result: result >= 0)
        def target(n: int) -> int:
            x = 2
            while n != 0:
                x, n = x * x, n - 1
            return x
        """)
    result = prove(target, explain=True, timeout=600)
    assert result.verdict is Verdict.UNKNOWN and "termination not proved" in result.reason, result


def test_sum_of_products_has_one_prefix_function_for_all_rows_and_columns():
    index, read = t.variable("k"), lambda name, *indices: t.apply(t.Symbol(name, t.INT), *indices)
    symbols = set()
    for row, column in itertools.product(map(t.constant, range(4)), repeat=2):
        total = create_sum(index, t.ZERO, read("n"), t.mul(read("a", row, index), read("b", index, column)))
        applications = (term for term in t.iter_subterms(total) if term.op == "apply")
        symbols.update(term.data for term in applications if term.data.unfold)
    assert len(symbols) == 1


def test_equations_generate_the_relations_and_hold_on_other_points():
    def create_point(a, b):
        return {
            "a": a,
            "b": b,
            "c": 3 * a - 2 * b + 7,
            "d": a * (a - 1) // 2 + b,
            "e": (a * 7919 + b**5) % 101,
        }

    points = [create_point(a, b) for a, b in itertools.product(range(-5, 6), repeat=2)]
    equations = list(find_equations({name: [point[name] for point in points] for name in "abcde"}, 3))
    assert len(equations) == 2
    other_point = create_point(1234, -567)
    assert all(eval(equation, dict(other_point)) for equation in equations)
    for name in "cd":
        assert not all(eval(equation, other_point | {name: 0}) for equation in equations)
