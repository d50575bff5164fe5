"""Work that may wait on the network, done where it holds nothing else up."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def errand(job: Callable[[], T], done: threading.Event) -> Future[T]:
    """Run a job in a thread of its own, which, unlike a pool's, never delays the exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)
        done.set()

    threading.Thread(target=run, daemon=True).start()
    return future
