"""One person's session, in threads of its own so that no disk holds up the window. No Qt."""

import secrets
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import orjson

from rig.errors import InputError, RigError
from rig.files import whole_file
from rig.game.keys import KeyLink
from rig.game.settings import Game
from rig.journal.header import Notes
from rig.journal.records import EndRecord, HeaderRecord, Record, SentRecord
from rig.journal.summary import Summary
from rig.lab.records.subjects import checked_name
from rig.lab.storage.folder import LabFolder, folder_name
from rig.session.commands import Inbox, NoteCommand, StopCommand
from rig.session.runner import check_unused, run_session
from rig.session.setup import Setup, new_seed
from rig.sim.world import World
from rig.task.valves import Valves

ANSWERS = "answers.json"
ANSWERS_FORMAT = 1
PEOPLE = "people"  # in the lab folder, apart from every animal's sessions
_NO_VOLUME = Valves(fixed_time_s=0.02)  # an apple is not so many µL

Answer = str | int | None


class Play:
    """Nothing is written before `start`. The callbacks are called in other threads."""

    def __init__(
        self,
        game: Game,
        lab: LabFolder,
        subject: str | None = None,
        seed: int | None = None,
        out: Path | None = None,
    ) -> None:
        if out:
            check_unused(out)
        self.game = game
        self.subject = checked_name(subject or f"player-{secrets.token_hex(3)}", "a player's id")
        self.folder: Path | None = None
        self.completed = False  # whether the player got to the notice, or to the last trial
        self.on_lights: Callable[[frozenset[str]], object] = lambda lit: None
        self.on_record: Callable[[Record], object] = lambda record: None
        self.on_enough: Callable[[], object] = lambda: None
        self.on_over: Callable[[], object] = lambda: None
        self._lab, self._seed, self._out = lab, new_seed() if seed is None else seed, out
        box = game.task.box
        self._link = KeyLink(World(box.file.board, box, None), lambda lit: self.on_lights(lit))
        self._inbox = Inbox()
        self._runner = ThreadPoolExecutor(1)
        self._saver = ThreadPoolExecutor(1)
        self._session: Future[Summary] | None = None
        self._answers: dict[str, Answer] = dict.fromkeys(game.file.questions)
        self._submitted = False
        self._unsaved: str | None = None
        self._stale = threading.Event()

    def start(self) -> None:
        task = self.game.task
        notes = Notes(board=task.box.file.board, human=True, game=self.game.text)
        # The board is simulated, but `simulated` tells analyses that the choices are made up.
        self._setup = Setup(task, _NO_VOLUME, self.subject, False, self._seed, notes=notes)
        self.folder = self._out or self._lab.path / PEOPLE / self.subject / folder_name(self._setup)
        self._session = self._runner.submit(
            run_session,
            self._setup,
            self._link,
            self.folder,
            inbox=self._inbox,
            subscribers=[self._see],
        )
        self._runner.submit(self.on_over)  # its one thread gets to this when the session is over

    def key(self, port: str, down: bool) -> None:
        self._link.key(port, down)

    def note(self, text: str) -> None:
        self._inbox.post(NoteCommand(text))

    def stop(self, why: str) -> None:
        self._inbox.post(StopCommand(why))

    def answer(self, answers: Mapping[str, Answer], *, submitted: bool = False) -> None:
        """Save the questionnaire as it stands."""
        self._answers, self._submitted = dict(answers), submitted
        self._save_soon()

    def trouble(self) -> str | None:
        """What went wrong, once the session is over and the answers so far are written."""
        assert self._session
        if error := self._session.exception():
            return str(error)
        self._saver.submit(lambda: None).result()
        ending = self._session.result().ending
        return self._unsaved or (ending.message if ending.reason == "fault" else None)

    def close(self) -> None:
        """End the session. No callback is called after this returns."""
        self.stop("the window was closed")
        self._runner.shutdown()

    def finish(self) -> Summary | None:
        """Stop, and wait until all is on disk. None if it never started; raises `RigError`."""
        self.close()
        self._saver.shutdown()
        if not self._session:
            return None
        summary = self._session.result()
        if self._unsaved:
            self._save()
        if self._unsaved:
            raise RigError(f"{self._unsaved}\nThey were: {orjson.dumps(self._answers).decode()}")
        return summary

    def _see(self, record: Record) -> None:
        self.on_record(record)
        if isinstance(record, HeaderRecord):
            self._save_soon()
        # The next trial is sent as soon as the last one of a block is decided.
        block = record.values["block"] if isinstance(record, SentRecord) else None
        past_blocks = isinstance(block, int | float) and block > self.game.file.blocks
        past_trials = isinstance(record, EndRecord) and record.reason == "trials"
        if not self.completed and (past_blocks or past_trials):
            self.completed = True
            self._save_soon()
            if past_blocks:
                self.note(f"the {self.game.file.blocks} blocks are done")
                self.on_enough()

    def _save_soon(self) -> None:
        if not self._stale.is_set():  # else a save is waiting, and will take this change too
            self._stale.set()
            self._saver.submit(self._save)

    def _save(self) -> None:
        # Not in the journal, which would keep for ever what a player typed and then deleted.
        assert self.folder
        self._stale.clear()
        content = {
            "format": ANSWERS_FORMAT,
            "session": self._setup.id,
            "subject": self.subject,
            "completed": self.completed,
            "submitted": self._submitted,
            "questions": {name: each.ask for name, each in self.game.file.questions.items()},
            "answers": self._answers,
        }
        try:
            with whole_file(self.folder / ANSWERS, replace=True) as path:
                path.write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2) + b"\n")
            self._unsaved = None
        except (OSError, InputError) as error:
            self._unsaved = f"The answers cannot be saved: {error}"
