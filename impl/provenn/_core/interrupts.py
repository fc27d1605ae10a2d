"""Ctrl-C during a native call.

Python raises KeyboardInterrupt only between bytecodes of the main thread. A long native call therefore runs
in another thread while the main thread waits. A call that holds the GIL needs `run_in_subprocess` instead.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import z3

_CANCEL_INTERVAL = 0.05  # seconds


def run_interruptibly[T](call: Callable[[], T], cancel: Callable[[], object] | None = None) -> T:
    """Return `call()`, which must release the GIL.

    On KeyboardInterrupt, `cancel` is repeated until the call ends. Without `cancel`, the call finishes in
    the background. The thread is new each time, so a forked process inherits no pool.
    """
    future = Future[T]()

    def run_call() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)

    try:
        threading.Thread(target=run_call, daemon=True).start()
        return future.result()
    finally:
        while not future.cancel() and not future.done() and cancel is not None:
            cancel()
            wait([future], _CANCEL_INTERVAL)


def check_satisfiability(solver: z3.Solver, *assumptions: z3.BoolRef) -> z3.CheckSatResult:
    """Return `solver.check(*assumptions)`. By default Z3 would consume SIGINT and return `unknown`."""
    solver.set(ctrl_c=False)
    return run_interruptibly(lambda: solver.check(*assumptions), solver.interrupt)
