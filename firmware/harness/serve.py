"""An emulated Mega on a pseudo-terminal, in real time: `python -m firmware.harness.serve`."""

import os
import select
import threading
import time
import tty
from contextlib import contextmanager, suppress

from firmware.harness.emulator import Mega
from rig.sim import ToHost

_STEP_CYCLES = 10
_STEP_S = _STEP_CYCLES * Mega.hardware.cycle_us / 1e6


@contextmanager
def served(board):
    """Run a board behind a new serial port, whose path this gives. Leave the board alone meanwhile.

    A pseudo-terminal has no DTR, so opening this port does not reset the board.
    """
    near, far = os.openpty()
    tty.setraw(far)
    os.set_blocking(near, False)
    done = threading.Event()
    thread = threading.Thread(target=_pump, args=(board, near, done))
    thread.start()
    try:
        yield os.ttyname(far)
    finally:
        done.set()
        thread.join()
        os.close(near)
        os.close(far)


def _pump(board, terminal, done):
    due = time.monotonic()
    while not done.is_set():
        due += _STEP_S
        time.sleep(max(due - time.monotonic(), 0))
        if select.select([terminal], [], [], 0)[0]:
            board.receive(os.read(terminal, 4096))
        items = board.run_until(board.cycle + _STEP_CYCLES)
        with suppress(BlockingIOError):  # nobody is reading, and a wire would not wait either
            os.write(terminal, b"".join(item.data for item in items if isinstance(item, ToHost)))


if __name__ == "__main__":
    with Mega() as mega, served(mega) as port, suppress(KeyboardInterrupt):
        print(port, flush=True)
        threading.Event().wait()
