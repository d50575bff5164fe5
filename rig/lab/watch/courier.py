"""The process that hands letters to one destination, through Apprise.

It is a process of its own so that it outlives a watch that is killed in mid-send, and leaves a
receipt. The next watch's courier waits for it, finds the receipt, and does not send that again.
"""

import hashlib
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from rig.system.children import apart

if TYPE_CHECKING:
    from apprise import NotifyBase

UNKNOWN_URL = "Apprise does not know this URL, or a part of it is missing"
_NOT_TAKEN = "it could not be reached, or refused; check the network and the URL"
_LONGEST_S = 120.0
_RECEIPTS_KEPT_S = 3600.0
MOST_AT_ONCE = 10

Tone = Literal["failure", "warning", "success", "info"]  # Apprise's types of notification


class Letter(msgspec.Struct, frozen=True):
    """One message."""

    id: str
    title: str
    body: str
    tone: Tone


class Delivery(msgspec.Struct, frozen=True):
    """How a courier fared."""

    sent: list[str] = []  # the letters' ids
    failure: str = ""  # why it stopped short, in words that hold no secret


class _Order(msgspec.Struct, frozen=True):
    url: str
    letters: list[Letter]
    receipts: str | None


def destination_id(url: str) -> str:
    """What stands for a URL in files. It is too short to confirm a guess at the URL."""
    return hashlib.sha256(url.encode()).hexdigest()[:8]


def clear_old_receipts(folder: Path) -> None:
    """Call it when no letter waits. New ones stay, as a killed watch's courier may yet look."""
    with suppress(OSError):
        for receipt in folder.glob("*.sent"):
            if time.time() - receipt.stat().st_mtime > _RECEIPTS_KEPT_S:
                receipt.unlink()


def service_for(url: str) -> "NotifyBase | None":
    """Apprise's sender for a URL, if it has one."""
    from apprise import Apprise

    try:
        return Apprise.instantiate(url)
    except Exception:  # each of its many parsers fails in its own way, and may quote the URL
        return None


def deliver(url: str, letters: list[Letter], receipts: Path | None = None) -> Delivery:
    """Have a courier send these in order, up to the first that fails, and wait for it.

    With no letters it only checks the URL.
    """
    order = _Order(url, letters, str(receipts) if receipts else None)
    try:
        # The URL goes by a pipe, since any user can read a command line.
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=msgspec.json.encode(order),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a traceback could hold the URL
            timeout=_LONGEST_S,
            **apart(),
        )
        return msgspec.json.decode(done.stdout, type=Delivery)
    except subprocess.TimeoutExpired:
        return Delivery(failure=f"it did not answer in {_LONGEST_S:g} s")
    except (OSError, msgspec.DecodeError):
        return Delivery(failure="the process that sends could not run to its end")


def _carry_out(order: _Order) -> Delivery:
    from apprise import Apprise, NotifyFormat
    from apprise.common import OverflowMode
    from filelock import FileLock

    if (service := service_for(order.url)) is None:
        return Delivery(failure=UNKNOWN_URL)
    if "overflow=" not in order.url:  # or a service with short messages would refuse a long one
        service.overflow_mode = OverflowMode.SPLIT
    sender, destination = Apprise(service), destination_id(order.url)
    folder = Path(order.receipts) if order.receipts else None
    sent: list[str] = []
    with ExitStack() as stack:
        with suppress(OSError):  # a failing disk is a reason to send, and not to hold back
            if folder and folder.is_dir():
                stack.enter_context(FileLock(folder / f"{destination}.lock", _LONGEST_S / 2))
        for letter in order.letters:
            receipt = folder and folder / f"{letter.id}.{destination}.sent"
            if not (receipt and _exists(receipt)):
                if not sender.notify(letter.body, letter.title, letter.tone, NotifyFormat.TEXT):
                    return Delivery(sent, _NOT_TAKEN)
                with suppress(OSError):
                    if receipt:
                        receipt.touch()
            sent.append(letter.id)
    return Delivery(sent)


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def _main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager signals every process
    order = msgspec.json.decode(sys.stdin.buffer.read(), type=_Order)
    sys.stdout.buffer.write(msgspec.json.encode(_carry_out(order)))


if __name__ == "__main__":
    _main()
