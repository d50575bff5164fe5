"""Running a session into its folder: the lock, the journal, signals, and the tables at the end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from rig.boards.link import Link
from rig.boards.wire_trace import TracedLink
from rig.errors import InputError, Remedy, RigError
from rig.journal.file import JOURNAL, DurableJournal, Journal, require_journal
from rig.journal.summary import Summary
from rig.journal.tables import Reader, write_tables
from rig.session.commands import Inbox, StopCommand
from rig.session.core import Session
from rig.session.loop import drive
from rig.session.resume import recall
from rig.session.setup import Progress, Setup, local_time
from rig.session.sinks import RecordSink
from rig.session.sinks.onlooker import FollowedLink
from rig.session.sinks.subscription import Subscriber, Subscription
from rig.session.sinks.traces import TraceSaver
from rig.system.stopping import on_any_stop, on_stop_signals

_LOCK = ".lock"


def is_running(folder: Path) -> bool:
    """Whether a live process is writing this session."""
    if not (folder / _LOCK).exists():
        return False
    try:
        with FileLock(folder / _LOCK, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:
        return False


def check_unused(folder: Path) -> None:
    """Raise `InputError` unless a new session can have this folder to itself."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already holds something; a session needs a folder of its own")


def run_session(
    setup: Setup,
    link: Link,
    folder: Path,
    *,
    live: bool = True,
    inbox: Inbox | None = None,
    also: Reader | None = None,
    subscribers: Sequence[Subscriber] = (),
) -> Summary:
    """Run a new session to its end. If it cannot begin, it leaves nothing behind.

    A `live` session runs by a real clock: it syncs its journal as it goes, takes commands from
    other processes, keeps the computer awake, and saves a wire trace after any fault. `also` is
    shown each record at the end. Each subscriber is handed the records as they are made, in a
    thread of its own, and must not change them. One that fails or hangs does the session no harm.
    """
    check_unused(folder)
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    try:
        with _locked(folder):
            return _run(setup, None, link, folder, live, inbox, also, subscribers)
    finally:
        with suppress(OSError):
            if not (folder / JOURNAL).stat().st_size and not is_running(folder):
                (folder / JOURNAL).unlink()
                for each in made:
                    each.rmdir()


def resume_session(
    folder: Path,
    link_for: Callable[[Setup], Link],
    *,
    live: bool = True,
    inbox: Inbox | None = None,
    also: Reader | None = None,
    subscribers: Sequence[Subscriber] = (),
    wall_time: datetime | None = None,
) -> Summary:
    """Continue a session that was cut off, on the link that `link_for` gives for it."""
    require_journal(folder)
    with _locked(folder):
        setup, resumed = recall(folder, wall_time or local_time())
        return _run(setup, resumed, link_for(setup), folder, live, inbox, also, subscribers)


def _run(
    setup: Setup,
    resumed: Progress | None,
    link: Link,
    folder: Path,
    live: bool,
    inbox: Inbox | None,
    also: Reader | None,
    subscribers: Sequence[Subscriber],
) -> Summary:
    inbox = Inbox() if inbox is None else inbox
    with ExitStack() as stack:
        on_stop = on_any_stop if live else on_stop_signals
        stack.enter_context(on_stop(lambda how: inbox.post(StopCommand(by=how))))
        sinks: list[RecordSink] = []
        sinks += [stack.enter_context(closing(Subscription(each))) for each in subscribers]
        journal = (DurableJournal if live else Journal)(folder, append=resumed is not None)
        try:
            session = _session(setup, link, folder, live, resumed)
            if isinstance(link, FollowedLink):
                session.follower = link.onlooker
            if live:
                link = TracedLink(link)
                saver = TraceSaver(link, folder, resumed.opening if resumed else ())
                sinks.append(stack.enter_context(closing(saver)))
            with _attended(setup, session, folder, inbox) if live else nullcontext() as keep_awake:
                drive(session, link, journal, inbox, sinks, meanwhile=keep_awake)
        finally:
            journal.close()
        if journal.copy:
            raise RigError(
                f"The session is over, but {journal.path} was moved or deleted while it ran. "
                f"A whole copy is in {journal.copy}. Move that folder to a safe place",
                remedy=Remedy.WRITE_TABLES,
            )
        trouble = journal.trouble()
        if not trouble:
            try:
                return write_tables(folder, also)
            except OSError as error:
                trouble = f"cannot write the tables in {folder}: {error.strerror}"
    rescued = (
        f" The last records are in {journal.rescue}; add them to the end of the journal."
        if journal.rescue
        else ""
    )
    raise RigError(
        f"The session was stopped with all outputs off: {trouble}.{rescued} "
        f"Get the disk of {folder} working",
        remedy=Remedy.WRITE_TABLES,
    )


def _session(
    setup: Setup, link: Link, folder: Path, live: bool, resumed: Progress | None
) -> Session:
    if not setup.task.box.devices:
        return Session(setup, link.now(), resumed)
    from rig.devices.streams import StreamFiles
    from rig.session.devices.session import SessionWithDevices

    return SessionWithDevices(setup, link, StreamFiles(folder, live=live), resumed)


@contextmanager
def _attended(
    setup: Setup, session: Session, folder: Path, inbox: Inbox
) -> Iterator[Callable[[], None]]:
    """Take commands from other processes. Yields what keeps the computer awake until the end."""
    from rig.session.control import listening  # slow to import, and virtual time needs none

    def keep_awake() -> None:
        from rig.system.awake import kept_awake  # likewise

        if not stack.enter_context(kept_awake()) and not setup.simulated:
            session.computer_may_sleep()

    with listening(folder, inbox), ExitStack() as stack:
        yield keep_awake


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / _LOCK, timeout=1)  # a watcher may hold it for a moment
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"the session in {folder} is still running") from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (folder / _LOCK).unlink()
