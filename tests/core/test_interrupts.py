"""Results, exceptions and SIGINT during a call that runs on another thread."""

import signal
import threading
import time

import pytest
import z3

from provenn._core.interrupts import check_satisfiability, run_interruptibly

TIMEOUT = 30  # seconds; reached only if a test fails

requires_pthread_kill = pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="requires POSIX")


@pytest.fixture(autouse=True)
def default_sigint_handler():
    """Install Python's SIGINT handler, since a background process of a shell inherits SIG_IGN."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


def interrupt_main_thread():
    time.sleep(0.1)  # lets the main thread block first, as it has when a user presses Ctrl-C
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def test_call_runs_on_another_thread_without_cancellation():
    cancel_calls = []
    assert run_interruptibly(threading.get_ident, lambda: cancel_calls.append(1)) != threading.get_ident()
    assert cancel_calls == []


def test_call_exception_propagates():
    with pytest.raises(ZeroDivisionError):
        run_interruptibly(lambda: 1 / 0)


@requires_pthread_kill
def test_sigint_repeats_cancel_until_call_returns():
    cancellations, acquisitions = threading.Semaphore(0), []

    def wait_for_two_cancellations():
        interrupt_main_thread()
        acquisitions.extend(cancellations.acquire(timeout=TIMEOUT) for _ in range(2))

    with pytest.raises(KeyboardInterrupt):
        run_interruptibly(wait_for_two_cancellations, cancellations.release)
    assert acquisitions == [True, True]


@requires_pthread_kill
def test_sigint_without_cancel_leaves_call_running():
    resume_event, exit_event = threading.Event(), threading.Event()

    def wait_for_resume():
        interrupt_main_thread()
        resume_event.wait(TIMEOUT)
        exit_event.set()

    with pytest.raises(KeyboardInterrupt):
        run_interruptibly(wait_for_resume)
    assert not exit_event.is_set()
    resume_event.set()
    assert exit_event.wait(TIMEOUT)


def test_check_satisfiability_passes_assumptions():
    x, solver = z3.Int("x"), z3.Solver()
    solver.add(x > 0)
    assert check_satisfiability(solver) == z3.sat
    assert check_satisfiability(solver, x < 0) == z3.unsat
