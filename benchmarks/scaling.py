"""Times the proofs of programs with exponentially many paths or aliasing patterns."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import create_parser, format_duration, print_machine, print_table
from provenn_proofs import Verdict, prove
from provenn_proofs.driver import targets

BRANCH_COUNT = 40
LIST_NAMES = [f"items{index}" for index in range(12)]


def build_independent_branches(limit):
    parameters = ", ".join(f"x{index}: int" for index in range(BRANCH_COUNT))
    branches = "".join(f"    if x{index} > 0:\n        count += 1\n" for index in range(BRANCH_COUNT))
    return (
        f"@ensure(lambda result: 0 <= result <= {limit})\n"
        f"def f({parameters}) -> int:\n    count = 0\n{branches}    return count\n"
    )


def build_list_parameters(condition):
    parameters = ", ".join(f"{name}: list[int]" for name in LIST_NAMES)
    appends = "".join(f"    {name}.append({index})\n" for index, name in enumerate(LIST_NAMES))
    return f"@ensure(lambda items0, items11: {condition})\ndef f({parameters}) -> None:\n{appends}"


def measure_proof(source, path):
    path.write_text(f"from icontract import ensure\n{source}", encoding="utf-8")
    function, start_time = targets.load_module(targets.SourceFile.read(path)).f, time.process_time()
    if (result := prove(function)).verdict is not Verdict.PROVED:
        raise SystemExit(repr(result))
    return format_duration(time.process_time() - start_time)


def main():
    create_parser(__doc__).parse_args()
    print_machine("z3-solver")
    programs = {
        f"{BRANCH_COUNT} independent `if` statements": build_independent_branches(BRANCH_COUNT),
        f"{len(LIST_NAMES)} list parameters": build_list_parameters("len(items0) > 0 and items11[-1] == 11"),
    }
    with TemporaryDirectory() as directory:
        rows = [
            (name, measure_proof(source, Path(directory, f"program{index}.py")))
            for index, (name, source) in enumerate(programs.items())
        ]
    print_table("Proofs", ["Program", "CPU time"], rows)


if __name__ == "__main__":
    main()
