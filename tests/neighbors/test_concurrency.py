"""`KDTree` with worker threads, concurrent queries, fork and Ctrl-C."""

import multiprocessing
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from provenn import KDTree
from tests.support.cli import start_python, wait_for_exit


def run_queries(tree, queries, workers=1):
    r = 0.05 * tree.m
    return [
        *(
            array.tobytes()
            for array in (*tree.query(queries, 5, workers=workers), *tree.within(queries, r, 2, workers))
        ),
        tree.query_ball_point(queries, r, workers=workers, return_length=True).tobytes(),
        [tree.query(query, 3)[1].tolist() for query in queries[:200]],
        [tree.query_ball_point(query, r) for query in queries[:200]],
    ]


@pytest.mark.parametrize("workers", [2, 7, -1])
def test_worker_count_does_not_affect_results(rng, workers):
    tree, queries = KDTree(rng.random((5000, 3)).round(1)), rng.random((3001, 3))
    assert run_queries(tree, queries, workers) == run_queries(tree, queries)


@pytest.mark.parametrize("m", [3, 20])
def test_shared_tree_is_thread_safe(rng, m):
    data, batches = rng.random((2000, m)), rng.random((8, 200, m))
    shared_tree, private_tree = KDTree(data), KDTree(data)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda queries: run_queries(shared_tree, queries, 2), batches))
    assert results == [run_queries(private_tree, queries) for queries in batches]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="fork is unavailable")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_searches_tree_after_threaded_query(rng):
    tree, queries = KDTree(rng.random((5000, 3))), rng.random((2000, 3))
    expected = run_queries(tree, queries, 2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(run_queries(tree, queries, 2) != expected), daemon=True
    )
    child.start()
    child.join(300)
    assert child.exitcode == 0


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="setitimer is unavailable")
def test_keyboard_interrupt_stops_long_queries():
    script = """
import signal, numpy as np, provenn
tree = provenn.KDTree(np.random.default_rng(0).random((400_000, 12)))
small_tree = provenn.KDTree(tree.data[:99])
signal.signal(signal.SIGALRM, signal.default_int_handler)
for call in (
    lambda tree: tree.query(tree.data, 5, p=1.5, workers=2),
    lambda tree: tree.query_ball_point(tree.data, 1.5, 1.5, return_length=True),
    lambda tree: tree.query_pairs(0.8, 1.5),
    lambda tree: tree.count_neighbors(tree, [1, 1.1, 1.2, 1.3], 1.5),
):
    call(small_tree)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        call(tree)
    except KeyboardInterrupt:
        print("stopped")
"""
    completed = wait_for_exit(start_python("-c", script))
    assert completed.stdout.split() == ["stopped"] * 4, completed.stderr
