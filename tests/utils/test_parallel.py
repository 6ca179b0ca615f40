"""Parallel tasks and progress bars."""

import io
import os
import signal
import time

import joblib
import pytest
from joblib.externals.loky import BrokenProcessPool

import glassostat as gs
from glassostat._utils import parallel, worker_pool, workers
from glassostat._utils.threads import get_thread_count


def test_results_are_identical_with_one_job_two_jobs_and_dask(data, capsys):
    from distributed import Client

    fit = gs.GraphicalModel(data).fit()

    def compute_tables(n_jobs):
        return [
            fit.bootstrap(12, n_jobs=n_jobs).edges,
            fit.case_dropping(10, n_jobs=n_jobs).table,
            fit.model.fit(gs.CV(n_jobs=n_jobs)).selection.table,
            gs.compare(data, data.index % 2, n_permutations=12, n_jobs=n_jobs).edges,
            gs.simulate.recovery(fit, 50, trials=6, n_jobs=n_jobs),
        ]

    serial_tables = compute_tables(1)
    parallel_tables = compute_tables(2)
    assert capsys.readouterr().err == ""
    with (
        Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None),
        joblib.parallel_config(backend="dask"),
    ):
        dask_tables = compute_tables(-1)
    for expected, *tables in zip(serial_tables, parallel_tables, dask_tables, strict=True):
        assert all(expected.equals(table) for table in tables)


def test_results_are_identical_with_multiprocessing_backend(data):
    fit = gs.GraphicalModel(data).fit()
    with joblib.parallel_config(backend="multiprocessing"):
        assert fit.bootstrap(4, n_jobs=2).edges.equals(fit.bootstrap(4).edges)


@pytest.fixture
def free_workers(monkeypatch):
    """Make a worker available at no cost, so that the default uses it for any tasks."""
    monkeypatch.setattr(workers, "_NEW_WORKER_SECONDS", 0)
    monkeypatch.setattr(workers, "_RUNNING_WORKER_SECONDS", 0)
    monkeypatch.setattr(parallel, "count_usable_cores", lambda: 2)


def list_process_ids(n_jobs=None):
    return list(parallel.run_tasks(lambda _: os.getpid(), range(8), n_jobs, ""))


def test_default_shares_tasks_with_one_reused_worker_and_has_same_results(data, free_workers):
    process_ids = list_process_ids()
    assert process_ids[0] == process_ids[1] == process_ids[-1] == os.getpid()
    assert len(set(process_ids)) == 2
    assert set(list_process_ids()) == set(process_ids)
    fit = gs.GraphicalModel(data).fit()
    shared, serial = fit.bootstrap(40), fit.bootstrap(40, n_jobs=1)
    assert shared.draws.equals(serial.draws)


def test_first_failed_task_raises_and_ends_workers(free_workers):
    def fail_after_second_task(index):
        if index >= 2:
            raise KeyError(index)

    list_process_ids()
    assert worker_pool.has_idle_workers()
    with pytest.raises(KeyError, match="2"):  # the worker's, though this process fails sooner
        list(parallel.run_tasks(fail_after_second_task, range(8), None, ""))
    assert not worker_pool.has_idle_workers()


def test_killed_idle_worker_is_replaced(free_workers):
    (worker_id,) = set(list_process_ids()) - {os.getpid()}
    _, executor = worker_pool._idle_pools[os.getpid()]
    future = executor.submit(time.sleep, 10)  # fails once the executor has detected the signal
    os.kill(worker_id, signal.SIGTERM)
    assert isinstance(future.exception(), BrokenProcessPool)
    assert len(set(list_process_ids()) - {os.getpid(), worker_id}) == 1


def test_default_stays_in_process_for_statistic_configuration_and_low_memory(
    data, free_workers, monkeypatch
):
    penalties = []
    gs.GraphicalModel(data).fit().bootstrap(8, statistic=lambda fit: penalties.append(fit.penalty))
    assert len(penalties) == 8
    with joblib.parallel_config(n_jobs=1):
        assert set(list_process_ids()) == {os.getpid()}
    monkeypatch.setattr(workers, "get_memory_limit", lambda: 2**20)
    assert set(list_process_ids()) == {os.getpid()}


def test_job_count_is_one_unless_workers_save_their_start_time():
    assert workers.choose_job_count(1e-5, 1000, 2) == 1
    assert workers.choose_job_count(100, 1, 2) == 1
    assert workers.choose_job_count(1e-2, 1000, 2) == 2


def test_run_tasks_uses_one_thread_and_restores_thread_count():
    original_thread_count = get_thread_count()
    assert list(parallel.run_tasks(lambda _: get_thread_count(), range(3), 1, "")) == [1, 1, 1]
    assert get_thread_count() == original_thread_count


def test_progress_is_shown_only_on_terminal(monkeypatch):
    class TerminalStream(io.StringIO):
        def isatty(self):
            return True

    for stream in (io.StringIO(), TerminalStream()):
        monkeypatch.setattr("sys.stderr", stream)
        monkeypatch.setattr(parallel, "_PROGRESS_DELAY_SECONDS", 0)
        observations = gs.simulate.chain(5, 0.5).sample(100, seed=0)
        gs.GraphicalModel(observations.mask(observations > 2)).fit()
        output = stream.getvalue()
        assert ("EM" in output and "Penalties" in output) == stream.isatty()
