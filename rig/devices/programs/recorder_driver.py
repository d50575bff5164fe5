"""Starting a recorder, watching that it lives, and stopping it. `keeper.py` does the stopping."""

import math
import subprocess
import sys
from pathlib import Path

from rig.boards.bpod.stream import LinkError
from rig.devices.driver import DeviceDriver, Host, Stage, Until
from rig.devices.programs import keeper
from rig.devices.programs.recorder import FILE, Recorder
from rig.devices.records import DeviceNoteRecord

_LOOK_EVERY_S = 0.5
_SETTLE_S = 0.5  # most mistakes in a command end it sooner
_LAST_WORDS_BYTES = 400


class RecorderDriver(DeviceDriver[Recorder]):
    """Keeps one recorder running. If it ends by itself, that is a break, and it is run again."""

    def __init__(self, settings: Recorder, host: Host) -> None:
        super().__init__(settings, host)
        self._keeper: subprocess.Popen[bytes] | None = None
        self._log = Path()

    def open(self) -> Stage[None]:
        if self.host.virtual:
            return
        yield from self.close()
        settings = self.settings
        file = Path(self.host.file_for(settings.file)).absolute() if settings.file else None
        self._start([word.replace(FILE, str(file)) for word in settings.command])
        if file:
            yield Until(lambda: self._has_ended() or file.exists(), settings.start_within)
        yield Until(self._has_ended, _SETTLE_S)
        self._check_alive()
        if file and not file.exists():
            self.release()
            raise LinkError(f"it did not begin {file.name} within {settings.start_within:g} s")
        self._note("started", file=file and file.name, log=self._log.name)
        self.deadline = self.host.now + _LOOK_EVERY_S

    def tick(self) -> None:
        self.deadline = math.inf
        self._check_alive()
        self.deadline = self.host.now + _LOOK_EVERY_S

    def close(self) -> Stage[None]:
        if not self._keeper:
            return
        self.release()
        yield Until(self._has_ended, self.settings.stop_within + 2)
        self._note("stopped", cleanly=self._keeper.poll() == 0)
        self._keeper = None

    def release(self) -> None:
        self.deadline = math.inf
        if self._keeper and self._keeper.stdin:
            self._keeper.stdin.close()

    def _start(self, command: list[str]) -> None:
        self._log = Path(self.host.file_for(f"{self.host.name}.log"))
        how_to_stop = [str(self.settings.stop_within), self.settings.stop_key or ""]
        try:
            with self._log.open("xb") as log:
                self._keeper = subprocess.Popen(
                    [sys.executable, "-I", "-S", keeper.__file__, *how_to_stop, *command],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    # Out of reach of the terminal's Ctrl-C, which must stop the trials first.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except OSError as error:
            raise LinkError(f"it cannot be started: {error.strerror}") from None

    def _has_ended(self) -> bool:
        return not self._keeper or self._keeper.poll() is not None

    def _check_alive(self) -> None:
        if self._keeper and self._has_ended():
            self.release()
            self._keeper = None
            raise LinkError(f"it ended by itself{self._last_words()}")

    def _last_words(self) -> str:
        try:
            with self._log.open("rb") as log:
                log.seek(max(self._log.stat().st_size - _LAST_WORDS_BYTES, 0))
                lines = log.read().decode(errors="replace").strip().splitlines()
        except OSError:
            return ""
        return f", saying: {lines[-1]} (see {self._log.name})" if lines else ""

    def _note(self, what: str, **details: object) -> None:
        self.host.record(DeviceNoteRecord(self.host.time_s, self.host.name, what, details))
