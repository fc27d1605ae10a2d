"""Run every benchmark, each in a separate process: python -m benchmarks [--quick] [AREA ...]."""

import subprocess
import sys
from pathlib import Path

from benchmarks.harness import create_parser

BENCHMARK_DIRECTORY = Path(__file__).parent


def main():
    script_paths = [
        path
        for path in sorted(BENCHMARK_DIRECTORY.glob("[a-z]*.py"))
        if "\ndef main(" in path.read_text("utf-8")
    ]
    options = create_parser(__doc__, [path.stem for path in script_paths]).parse_args()
    failed_areas = []
    for area in options.sections:
        print(f"\n## {area}\n", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{area}", *["--quick"] * options.quick]
        if subprocess.call(command, cwd=BENCHMARK_DIRECTORY.parent):
            failed_areas.append(area)
    if failed_areas:
        sys.exit(f"Failed: {', '.join(failed_areas)}.")


if __name__ == "__main__":
    main()
