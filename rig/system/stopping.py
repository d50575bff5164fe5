"""Hearing that this process should stop: Ctrl-C, a closed terminal, a log-off or a shutdown."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

CTRL_C = "Ctrl-C"
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")

Stop = Callable[[str], object]  # it is told what asked, in words that can follow "by"


@contextmanager
def on_stop_signals(stop: Stop) -> Iterator[None]:
    """Call `stop` for each signal that would end the process. Only the main thread hears any."""

    def on_signal(number: int, _: object) -> None:
        stop(CTRL_C if number == signal.SIGINT else signal.Signals(number).name)

    numbers = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    # Under nohup, a closed terminal is meant to change nothing.
    wanted = [n for n in numbers if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, on_signal) for number in wanted}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def on_any_stop(stop: Stop) -> Iterator[None]:
    """As `on_stop_signals`, and also for the endings that Windows sends no signal for.

    `stop` may be called from another thread, and more than once.
    """
    with ExitStack() as stack:
        stack.enter_context(on_stop_signals(stop))
        if sys.platform == "win32":
            from rig.system.windows_endings import listening

            hears_ctrl_c = threading.current_thread() is threading.main_thread()
            stack.enter_context(listening(stop, (lambda: stop(CTRL_C)) if hears_ctrl_c else None))
        yield
