"""The one way that Rig spreads work: joblib on this computer, or joblib on a Dask cluster."""

import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from rig.errors import InputError, RigError

Task = TypeVar("Task")
Result = TypeVar("Result")
# Told what is being done, how many tasks are finished, and how many there are (if known).
Progress = Callable[[str, int, int | None], None]

TASKS_PER_WORKER = 32  # in one wave; only one wave's results are held at a time
CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Workers:
    """Where tasks run. A task must carry its own seed: then results are the same anywhere."""

    jobs: int | None = 1  # processes on this computer; None is one for each core
    scheduler: str | None = None  # the address of a Dask scheduler, used instead
    progress: Progress | None = None
    alone_s: float = 0.0  # work in this process for so long first: starting others takes seconds

    def __post_init__(self) -> None:
        if self.jobs is not None and not 1 <= self.jobs <= 1024:
            raise InputError(f"the number of jobs must be from 1 to 1024, not {self.jobs}")

    def map(
        self,
        work: Callable[[Task], Result],
        tasks: Iterable[Task],
        label: str = "",
        *,
        threads: bool = False,
    ) -> Iterator[Result]:
        """Yield `work(task)` for each task, in order. Tasks are drawn only as they are needed.

        `threads` suits work that is nearly all compiled code: they start at once, unlike processes.
        """
        total = len(tasks) if isinstance(tasks, Sized) else None
        here = self.scheduler is None and (self.jobs == 1 or total in (0, 1))
        report = self.progress or (lambda *_: None)
        report(label, 0, total)
        results = map(work, tasks) if here else self._spread(work, iter(tasks), threads)
        for done, result in enumerate(results, 1):
            report(label, done, total)
            yield result

    def _spread(
        self, work: Callable[[Task], Result], tasks: Iterator[Task], threads: bool
    ) -> Iterator[Result]:
        if threads and not self.scheduler:
            yield from map(work, islice(tasks, 1))  # whatever must be compiled is compiled once
        until = time.monotonic() + (0.0 if self.scheduler or threads else self.alone_s)
        while time.monotonic() < until:
            if not (first := list(islice(tasks, 1))):
                return
            yield work(first[0])

        import joblib

        jobs = -1 if self.scheduler or self.jobs is None else self.jobs
        with _backend(self.scheduler, threads) as backend:
            with joblib.parallel_config(**backend):
                parallel = joblib.Parallel(jobs, return_as="generator", max_nbytes=None)
                size = TASKS_PER_WORKER * joblib.effective_n_jobs(jobs)
            # joblib runs ahead of a slow reader without limit, hence the waves.
            while wave := list(islice(tasks, size)):
                yield from parallel(joblib.delayed(work)(task) for task in wave)


SERIAL = Workers()


@contextmanager
def _backend(scheduler: str | None, threads: bool) -> Iterator[dict[str, object]]:
    """joblib's settings for that scheduler, or for this computer."""
    if scheduler is None:
        # Each worker keeps to one thread, or linear algebra would crowd the cores.
        processes: dict[str, object] = {"backend": "loky", "inner_max_num_threads": 1}
        yield {"backend": "threading"} if threads else processes
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "a scheduler needs Dask, which is Rig's 'dask' extra: pip install \".[dask]\""
        ) from None
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InputError(f"'{scheduler}' is not a Dask scheduler's address: {error}") from None
    except OSError:
        raise RigError(f"no Dask scheduler answers at {scheduler}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_S)
        except TimeoutError:
            raise RigError(f"the Dask scheduler at {scheduler} has no workers") from None
        yield {"backend": "dask", "client": client}
