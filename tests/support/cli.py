"""The runner of the `provenn` command: in this process, or in a subprocess where the process matters."""

import shlex
import subprocess
import sys

from typer.testing import CliRunner

from provenn_cli.main import build_app

_TIMEOUT = 900  # seconds


def run_command(line, *arguments):
    """Run `provenn LINE ARGUMENT...` in this process. Only `line` is split, as a shell would."""
    words = [*shlex.split(line), *map(str, arguments)]
    result = CliRunner().invoke(build_app(words[0]), words, catch_exceptions=False)
    return subprocess.CompletedProcess(words, result.exit_code, result.stdout, result.stderr)


def start_python(*arguments, **popen_options):
    """Start a Python subprocess. Stdout and stderr are text pipes, unless `popen_options` override them."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | popen_options
    return subprocess.Popen([sys.executable, *map(str, arguments)], **options)


def start_command(line, *arguments, prelude="", **popen_options):
    """Start the command in a subprocess, after the Python source `prelude`."""
    script = f"{prelude}\nfrom provenn_cli.main import main\nmain()"
    return start_python("-c", script, *shlex.split(line), *arguments, **popen_options)


def wait_for_exit(process):
    """Return the CompletedProcess of `process`. Kill the process if it exceeds the timeout."""
    try:
        stdout, stderr = process.communicate(timeout=_TIMEOUT)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run_command_in_subprocess(line, *arguments, **options):
    """Run the command `line` in a subprocess until it exits, and assert that it printed no traceback."""
    completed = wait_for_exit(start_command(line, *arguments, **options))
    assert "Traceback" not in (completed.stderr or ""), completed.stderr
    return completed
