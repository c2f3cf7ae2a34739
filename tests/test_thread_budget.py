"""Threads where threadpoolctl sees no BLAS, as with Accelerate on macOS."""

import threading

import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from sonosift import parallel
from sonosift.executor import run_tasks
from sonosift.parallel import map_slices, one_thread, own_threads, thread_count


@pytest.fixture
def unseen_blas(monkeypatch):
    nothing = ThreadpoolController().select(internal_api="accelerate")
    monkeypatch.setattr(parallel, "_blas", lambda: nothing)
    monkeypatch.setattr(parallel, "_usable_cores", lambda: 4)
    for name in parallel.LIMITING_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def test_every_core_works_at_once_and_starts_no_threads_of_its_own(unseen_blas):
    everyone = threading.Barrier(4, timeout=60)

    def work(part):
        everyone.wait()
        return thread_count(), map_slices(lambda _: threading.get_ident(), 2, 1)

    results = map_slices(work, 4)
    assert [count for count, _ in results] == [1] * 4
    assert len({thread for _, threads in results for thread in threads}) == 4


@pytest.mark.parametrize(
    ("omp", "veclib", "expected"),
    [("2", "", 2), ("", "3", 3), ("3", "1", 1), (" 2,1", "", 2), ("0", "many", 4), ("64", "", 4)],
)
def test_the_environment_limits_the_threads(unseen_blas, monkeypatch, omp, veclib, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", omp)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", veclib)
    assert thread_count() == expected


def test_one_thread_holds_inside_a_team_and_then_ends(unseen_blas):
    with own_threads():
        with one_thread():
            assert set(map_slices(lambda _: threading.get_ident(), 8, 1)) == {threading.get_ident()}
        assert thread_count() == 4


def test_a_job_stays_on_one_thread(unseen_blas):
    assert run_tasks(lambda _: thread_count(), [0, 1], jobs=1) == [1, 1]


def test_a_blas_that_is_seen_sets_the_budget():
    if not parallel._blas().lib_controllers:
        pytest.skip("threadpoolctl sees no BLAS here")
    with threadpool_limits(1):
        assert thread_count() == 1
