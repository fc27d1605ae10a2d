"""The searched code has no side effects, and cannot keep the search from ending."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import icontract
import pytest

from provenn_proofs import Verdict, prove
from provenn_proofs.checker.refutation.search import api, sandbox

SIDE_EFFECTS = {
    "write": "open(PATH, 'w').write('changed')",
    "create": "open(PATH + '.new', 'x')",
    "remove": "os.remove(PATH)",
    "rename": "os.rename(PATH, PATH + '.new')",
    "subprocess": "subprocess.run([sys.executable, '-c', f'open({PATH!r}, \"w\")'])",
    "database": "sqlite3.connect(PATH + '.db').execute('create table t (x)')",
}


def load_function(load_module, statement, prelude=""):
    return load_module(
        f"import os, socket, sqlite3, subprocess\n{prelude}\ndef f(flag: bool):\n {statement}"
    ).f


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").mkdir()
    (path := tmp_path / "data" / "file.txt").write_text("original")
    return path


@pytest.mark.parametrize("statement", SIDE_EFFECTS.values(), ids=SIDE_EFFECTS)
def test_side_effect_is_blocked(load_module, search, path, statement):
    function = load_function(load_module, statement, f"PATH = {str(path)!r}")
    result = search(function)
    assert result.verdict is Verdict.UNSUPPORTED and "was blocked" in result.reason, result
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "original"
    function(True)
    assert list(path.parent.iterdir()) != [path] or path.read_text() != "original"


def test_caught_block_is_no_failure(load_module, search, path):
    statement = f"try: open({str(path)!r}, 'w')\n except BaseException: assert False"
    assert search(load_function(load_module, statement)).verdict is Verdict.UNSUPPORTED


def test_file_that_is_already_open_is_not_written(load_module, search, path):
    function = load_function(load_module, "log.write(b'entry')", f"log = open({str(path)!r}, 'ab', 0)")
    with function.__globals__["log"]:
        assert search(function).verdict is Verdict.UNSUPPORTED
        assert path.read_text() == "original"
        function(True)
    assert path.read_text() == "originalentry"


def test_connection_is_blocked(load_module, search):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        result = search(load_function(load_module, f"socket.socket().connect({server.getsockname()})"))
        assert result.verdict is Verdict.UNSUPPORTED and "socket" in result.reason, result
        with pytest.raises(BlockingIOError):
            server.accept()


def test_output_and_globals_do_not_escape(load_module, search, capfd, tmp_path, monkeypatch):
    statement = "calls.append(print('a') or print('b', file=sys.stderr) or os.write(1, b'c')); 1 / flag"
    function = load_function(load_module, statement, "calls = []")
    (directory := tmp_path / "working_directory").mkdir()
    monkeypatch.chdir(directory)
    assert search(function).counterexample == "f(False)"
    assert capfd.readouterr() == ("", "") and function.__globals__["calls"] == []
    assert not list(directory.iterdir())


def test_crosshair_does_not_disable_contracts_of_the_caller(load_module, search):
    module = load_module("@require(lambda flag: flag)\ndef f(flag: bool): ...")
    assert search(module.f).reason.endswith("nor with CrossHair")
    with pytest.raises(icontract.ViolationError):
        module.f(False)


@pytest.mark.parametrize(
    "statement",
    [
        "while not flag: pass",
        "while not flag:\n  with contextlib.suppress(BaseException): sum(1 for _ in iter(int, 1))",
        "flag or re.fullmatch('(a+)+b', 'a' * 99)",
        "flag or time.sleep(3600)",
        "flag or input()",
        "flag or sys.stdin.read()",
    ],
)
@pytest.mark.usefixtures("disable_crosshair")
def test_search_continues_after_a_call_that_does_not_finish(load_module, search, statement):
    assert search(load_function(load_module, f"{statement}\n assert not flag")).counterexample == "f(True)"


@pytest.mark.parametrize("statement", ["os._exit(3)", "sum(range(2**62))"])
@pytest.mark.usefixtures("disable_crosshair")
def test_search_survives_the_end_of_its_process(load_module, search, monkeypatch, statement):
    monkeypatch.setattr(sandbox, "WATCHDOG_SECONDS", 0.5)
    result = search(load_function(load_module, statement))
    assert result.verdict is Verdict.UNSUPPORTED and "ended early" in result.reason, result


def test_timeout_ends_a_blocked_call(load_module, monkeypatch):
    monkeypatch.setattr(sandbox, "WALL_TICK_SECONDS", 3600.0)
    process_ids, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: process_ids.append(fork()) or process_ids[-1])
    module = load_module("import queue\n@ensure(lambda: True)\ndef f(name: str): eval('queue.Queue().get()')")
    assert not prove(module.f, timeout=1.0)
    for process_id in process_ids:
        with pytest.raises(ChildProcessError):
            os.waitpid(process_id, os.WNOHANG)


def test_crash_of_the_search_is_an_internal_error(load_module, search, monkeypatch):
    monkeypatch.setattr(api, "search_with_hypothesis", lambda *arguments: 1 / 0)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        search(load_function(load_module, "pass"))


def test_search_runs_from_a_thread(load_module, search):
    with ThreadPoolExecutor() as pool:
        result = pool.submit(search, load_function(load_module, "1 / flag")).result()
    assert result.counterexample == "f(False)"
