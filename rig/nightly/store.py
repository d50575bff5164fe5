"""A nightly run's folder: the run under way or last made, and the earlier ones beside it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path

import orjson
from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from rig.errors import InputError, RigError
from rig.files import whole_file
from rig.nightly.life import Life
from rig.session.setup import local_time, new_seed

FORMAT = 1
REPORT, JUNIT, MICE, LABS = "report.html", "junit.xml", "mice", "labs"
_RUN, _EARLIER, _SCRATCH = "run.json", "earlier", ".scratch"
_OF_A_RUN = (REPORT, JUNIT, MICE, LABS, _RUN)  # run.json goes last, so a move can be taken up again
_PAST_RUN = re.compile(r"([0-9]+)_[0-9-]{10}")


@dataclass(frozen=True)
class NightRun:
    number: int  # in this folder
    started: datetime
    seed: int
    inputs: str  # a digest of the config and the files that it names
    rig: str  # and one of the code
    passed: bool | None = None  # None until it is finished


@dataclass(frozen=True)
class Store:
    path: Path

    @property
    def scratch(self) -> Path:
        return self.path / _SCRATCH

    @contextmanager
    def held(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {self.path}: {error.strerror}") from None
        try:
            lock = FileLock(self.path / ".nightly.lock").acquire(timeout=0)
        except Timeout:
            raise RigError(f"another nightly run is still working in {self.path}") from None
        with lock:
            yield

    @contextmanager
    def scratch_space(self) -> Iterator[None]:
        """It also clears what a killed run left."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)
        try:
            yield
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)

    def begin(
        self, inputs: str, rig: str, seed: int | None, keep_runs: int
    ) -> tuple[NightRun, str]:
        """The run to work on, and why an unfinished one was set aside, if one was."""
        last, news = self._last_run(), ""
        if last and last.passed is None:
            changed = {
                "the config, its files or the options": last.inputs != inputs,
                "Rig's code": last.rig != rig,
                "the seed": seed not in (None, last.seed),
            }
            if not any(changed.values()):
                return last, ""
            news = (
                f"The unfinished run cannot be continued, because "
                f"{' and '.join(what for what in changed if changed[what])} changed. "
                f"It is now in {self._place_of(last)}, and a new run starts."
            )
        if last:
            self._set_aside(last)
        past = self._past_runs()
        number = max(past, default=0) + 1
        run = NightRun(number, local_time(), new_seed() if seed is None else seed, inputs, rig)
        self._write(run)
        for each in sorted(past)[:-keep_runs]:
            shutil.rmtree(past[each], ignore_errors=True)
        return run, news

    def finish(self, run: NightRun, *, passed: bool) -> None:
        self._write(replace(run, passed=passed))

    def save(self, life: Life, lab: Path | None) -> None:
        if lab:
            (self.path / LABS).mkdir(exist_ok=True)
            shutil.rmtree(kept := self.path / LABS / life.name, ignore_errors=True)
            lab.rename(kept)
        (self.path / MICE).mkdir(exist_ok=True)
        with whole_file(self._life_path(life.name), replace=True) as scratch:
            scratch.write_bytes(_lives().dump_json(life))

    def life(self, name: str) -> Life | None:
        """None if it has yet to be run, or its file is damaged."""
        with suppress(FileNotFoundError, ValidationError):
            return _lives().validate_json(self._life_path(name).read_bytes())
        return None

    def _life_path(self, name: str) -> Path:
        return self.path / MICE / f"{name}.json"

    def _write(self, run: NightRun) -> None:
        with whole_file(self.path / _RUN, replace=True) as scratch:
            record = {"format": FORMAT, **asdict(run)}
            scratch.write_bytes(orjson.dumps(record, option=orjson.OPT_INDENT_2))

    def _last_run(self) -> NightRun | None:
        path = self.path / _RUN
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            record = orjson.loads(path.read_bytes())
            if record["format"] == FORMAT:
                return TypeAdapter(NightRun).validate_python(record)
        if taken := [name for name in (*_OF_A_RUN, _SCRATCH) if (self.path / name).exists()]:
            raise InputError(
                f"{self.path} holds {', '.join(taken)}, but no nightly run that this Rig can read; "
                "move them away, or give another --out"
            )
        return None

    def _place_of(self, run: NightRun) -> Path:
        return self.path / _EARLIER / f"{run.number:04}_{run.started:%Y-%m-%d}"

    def _set_aside(self, run: NightRun) -> None:
        place = self._place_of(run)
        place.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(self.scratch, ignore_errors=True)
        for name in _OF_A_RUN:
            with suppress(FileNotFoundError):
                (self.path / name).rename(place / name)

    def _past_runs(self) -> dict[int, Path]:
        folders = (each.parent for each in self.path.glob(f"{_EARLIER}/*/{_RUN}"))
        return {int(found[1]): f for f in folders if (found := _PAST_RUN.fullmatch(f.name))}


@cache
def _lives() -> TypeAdapter[Life]:
    return TypeAdapter(Life)
