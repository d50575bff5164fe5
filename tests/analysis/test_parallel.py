import itertools
import os
import random
import socket

import pytest

from rig.analysis import parallel
from rig.analysis.parallel import Workers
from rig.errors import InputError, RigError


def seeded_draw():
    # A local function travels by value, so workers need not be able to import this file.
    return lambda seed: (random.Random(seed).random(), os.getpid())


def test_processes_give_the_same_results_in_order_with_progress():
    told = []
    workers = Workers(2, progress=lambda *news: told.append(news))
    draws, pids = zip(*workers.map(seeded_draw(), range(150), "draws"), strict=True)
    assert list(draws) == [random.Random(seed).random() for seed in range(150)]
    assert os.getpid() not in pids
    assert told == [("draws", done, 150) for done in range(151)]


@pytest.mark.filterwarnings("ignore:.*tasks:UserWarning")
def test_tasks_are_drawn_only_as_results_are_taken():
    tasks = itertools.count()
    results = Workers(2).map(abs, tasks)
    assert list(itertools.islice(results, 3)) == [0, 1, 2]
    assert next(tasks) <= 2 * parallel.TASKS_PER_WORKER


def test_a_workers_error_reaches_the_caller():
    def refuse(task):
        raise InputError(f"no {task}")

    with pytest.raises(InputError, match="no 7"):
        list(Workers(2).map(refuse, [7, 7]))


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_results():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        workers = Workers(scheduler=cluster.scheduler_address)
        draws, pids = zip(*workers.map(seeded_draw(), range(80)), strict=True)
    assert list(draws) == [random.Random(seed).random() for seed in range(80)]
    assert os.getpid() not in pids


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(parallel, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(RigError, match=f"no Dask scheduler answers at {address}"):
            list(Workers(scheduler=address).map(abs, [1]))
