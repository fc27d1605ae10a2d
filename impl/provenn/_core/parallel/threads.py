"""Runs compiled code on several threads, in calls that are short enough for Ctrl-C to be handled."""

import _thread
import threading
import time
from collections.abc import Callable

MAX_SLICE_OPERATIONS = 1 << 27  # the number of arithmetic operations that take well under a second
MAX_CHUNK_SIZE = 1 << 18  # items, so that the per-item state of a chunk stays in the CPU cache
_SLICE_SECONDS = 0.1
_MIN_THREADED_OPERATIONS = 1 << 19  # below this, starting a thread costs more than it saves


def run_in_slices(
    prepare_chunk: Callable[[slice], Callable[[slice], None]],
    item_count: int,
    item_cost: int,
    max_threads: int,
    max_chunk_size: int = MAX_CHUNK_SIZE,
) -> None:
    """Process `item_count` items on up to `max_threads` threads, in chunks of at most `max_chunk_size`.

    `prepare_chunk(chunk)` returns the function that processes a slice of that chunk. `item_cost` is an upper
    bound on the operations per item.
    """
    min_operations = MAX_SLICE_OPERATIONS if max_threads == 1 else _MIN_THREADED_OPERATIONS
    if item_count * item_cost < min_operations and item_count <= max_chunk_size:
        prepare_chunk(slice(item_count))(slice(item_count))
        return
    thread_count = min(max_threads, item_count)
    chunk_count = thread_count * -(-item_count // (thread_count * min(max_chunk_size, MAX_CHUNK_SIZE)))
    chunks = [
        slice(item_count * i // chunk_count, item_count * (i + 1) // chunk_count) for i in range(chunk_count)
    ]
    pending_chunks, stop_event = iter(chunks), threading.Event()

    def process_chunks() -> None:
        slice_size = MAX_SLICE_OPERATIONS // item_cost + 1
        for chunk in pending_chunks:
            process_slice, start, chunk_size = prepare_chunk(chunk), 0, chunk.stop - chunk.start
            while start < chunk_size:
                if stop_event.is_set():
                    return
                start_time = time.perf_counter()
                process_slice(slice(start, start + slice_size))
                slice_size, start = min(slice_size, chunk_size - start), start + slice_size
                growth_factor = _SLICE_SECONDS / (time.perf_counter() - start_time + 1e-9)
                slice_size = int(slice_size * min(growth_factor, 8.0)) + 1

    try:
        _run_on_threads(process_chunks, thread_count)
    finally:
        stop_event.set()


def _run_on_threads(task: Callable[[], None], thread_count: int) -> None:
    """Run `task` on this thread and on `thread_count - 1` new ones, so a forked process inherits no pool.

    Only threads that have started when this thread's call returns are joined. `threading.Thread.start` blocks
    until the thread runs, which on a loaded machine takes longer than a small batch.
    """
    errors: list[BaseException] = []

    def run_task(lock: _thread.LockType) -> None:
        if lock.acquire(blocking=False):
            try:
                task()
            except BaseException as error:
                errors.append(error)
            finally:
                lock.release()

    locks = [threading.Lock() for _ in range(thread_count - 1)]
    for lock in locks:
        _thread.start_new_thread(run_task, (lock,))
    task()
    for lock in locks:
        lock.acquire()  # never released, so a thread that starts later skips the task
    if errors:
        raise errors[0]
