"""Making a command safe to repeat when nobody knows whether it got through.

A command's facts go in in one transaction, but it may be killed between that and saying so. So it
first leaves a marker file with a random token, stores the token with its facts, and removes the
marker last of all. The same command, finding the marker and its token, only says what it did.
"""

import hashlib
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import orjson

from rig.errors import RigError
from rig.lab.lab import Lab

_REPEATED_WITHIN_S = 3600.0  # later than this, the same words are a new command

Doer = Callable[[Callable[[], list[str]]], list[str]]


@contextmanager
def only_once(lab: Lab, command: Sequence[str]) -> Iterator[Doer]:
    """Yield a function that does an action and returns its lines, unless a killed try did it."""
    digest = hashlib.sha256(ascii([lab.user, *command]).encode()).hexdigest()[:16]
    marker = lab.folder.running / f"{digest}.command"

    def do(action: Callable[[], list[str]]) -> list[str]:
        now_s = lab.now().timestamp()
        with lab.writing() as db:
            with suppress(FileNotFoundError):
                query = "SELECT said FROM receipts WHERE token = ? AND abs(at_s - ?) < ?"
                token = marker.read_text(encoding="ascii", errors="replace")
                if done := db.execute(query, (token, now_s, _REPEATED_WITHIN_S)).fetchone():
                    return list(orjson.loads(done["said"]))
            said = [line.encode(errors="replace").decode() for line in action()]
            marker.parent.mkdir(exist_ok=True)
            marker.write_text(token := secrets.token_hex(16), encoding="ascii")
            db.execute("DELETE FROM receipts WHERE at_s < ?", (now_s - _REPEATED_WITHIN_S,))
            db.execute("INSERT INTO receipts VALUES (?, ?, ?)", (token, orjson.dumps(said), now_s))
        return said

    yield do
    # A failure leaves the marker, since the action may be on record while later steps are not.
    try:
        marker.unlink(missing_ok=True)
    except OSError as error:
        raise RigError(f"that is on record, but {marker} cannot be removed: {error}") from None
