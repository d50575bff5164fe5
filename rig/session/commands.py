"""What an experimenter can tell a running session, and the inbox in which that waits."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from msgspec import Struct

from rig.errors import RigError


class _Command(Struct, frozen=True, kw_only=True, tag_field="do", forbid_unknown_fields=True):
    by: str | None = None  # who gave it, which goes on record


class StopCommand(_Command, frozen=True, tag="stop"):
    """End the session as soon as that cuts no reward. It is never refused."""

    why: str | None = None  # the end message, in place of one that says who stopped it


class PauseCommand(_Command, frozen=True, tag="pause"):
    """Offer no trials until told to continue."""


class ContinueCommand(_Command, frozen=True, tag="continue"):
    """End a pause."""


class DropCommand(_Command, frozen=True, tag="drop"):
    """Give a free drop."""

    port: str | None = None  # by default the first that gives water


class NoteCommand(_Command, frozen=True, tag="note"):
    """Put a remark on record."""

    text: str


class SetCommand(_Command, frozen=True, tag="set"):
    """Change parameters or stop limits."""

    changes: dict[str, str]  # by name, as typed


class NextBlockCommand(_Command, frozen=True, tag="next_block"):
    """End the running block, so that the next trial to be drawn starts a new one."""

    blocks: str | None = None  # the entry under `trial`, if the protocol has several


Command = (
    NextBlockCommand
    | StopCommand
    | PauseCommand
    | ContinueCommand
    | DropCommand
    | NoteCommand
    | SetCommand
)


class Inbox:
    """Where other threads and signal handlers leave commands for the session's loop."""

    def __init__(self) -> None:
        self.waiting: deque[tuple[Command, Future[str]]] = deque()
        self.wake: Callable[[], None] = lambda: None  # set by the loop, to cut its waiting short

    def post(self, command: Command, answer: Future[str] | None = None) -> Future[str]:
        """Leave a command. Its answer says what will happen, or raises the refusal.

        Cancelling the answer in time takes the command back.
        """
        answer = answer or Future()
        self.waiting.append((command, answer))
        self.wake()
        return answer

    def deliver(self, obey: Callable[[Command], str]) -> None:
        """Carry out the waiting commands. A refusal goes to whoever asked, and no further."""
        while self.waiting:
            command, answer = self.waiting.popleft()
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(obey(command))
                except RigError as refusal:
                    answer.set_exception(refusal)
