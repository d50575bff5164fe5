"""A whole nightly run: choose the mice, spread them over workers, judge, and write the reports."""

import hashlib
import os
import shlex
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rig.analysis.parallel import Workers
from rig.errors import InputError, RigError, suggest
from rig.lab.folder import LabFolder
from rig.lab.nightly.cohorts import DEFAULT, Cohort, Config, load_config, rig_digest
from rig.lab.nightly.expectations import MOST_REGRESSED, Outcome, Verdict, judge, mice
from rig.lab.nightly.life import Birth, Life, live
from rig.lab.nightly.store import JUNIT, REPORT, Run, Store
from rig.lab.subjects import folded

ALL_CORES = Workers(None)
_GO_ON = "The same command goes on from there."


@dataclass(frozen=True)
class Night:
    """A finished run."""

    config: Config
    lab: LabFolder
    folder: Path
    run: Run
    outcomes: list[Outcome]

    @property
    def verdicts(self) -> list[tuple[Cohort, Verdict]]:
        return [(each.cohort, verdict) for each in self.outcomes for verdict in each.verdicts]

    @property
    def passed(self) -> bool:
        return not any(verdict.failures for _, verdict in self.verdicts)

    @property
    def headline(self) -> str:
        failed = sum(bool(verdict.failures) for _, verdict in self.verdicts)
        what = f"FAILED: {failed} of" if failed else "Passed: all"
        count = mice(sum(len(each.lives) for each in self.outcomes))
        return f"{what} {len(self.verdicts)} checks, on {count} with seed {self.run.seed}."

    def table(self) -> list[dict[str, str]]:
        return [
            {
                "cohort": cohort.name,
                "check": verdict.expectation,
                "result": "FAILED" if verdict.failures else "passed",
                "found": verdict.found,
            }
            for cohort, verdict in self.verdicts
        ]

    def command(self, only: str) -> str:
        """What runs one mouse or one cohort again, and keeps its sessions to look at."""
        path, again = self.config.path, self.folder / "again" / only
        words = ["rig", "nightly", *([] if path == DEFAULT else [str(path.resolve())])]
        words += ["--seed", str(self.run.seed), "--only", only, "--keep-sessions"]
        words += ["--lab", str(self.lab.path)] * self.lab.path.is_dir() + ["--out", str(again)]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    def failures(self, cohort: Cohort, verdict: Verdict, most: int) -> list[tuple[list[str], str]]:
        """The reasons, with the command that reproduces them, for up to `most` mice."""
        reasons: dict[str, list[str]] = {}
        for mouse, why in verdict.failures:
            reasons.setdefault(mouse or cohort.name, []).append(f"{mouse or cohort.name}: {why}")
        whole = reasons.pop(cohort.name, [])
        found = [(reasons[name], self.command(name)) for name in list(reasons)[:most]]
        if len(reasons) > most:
            whole.insert(
                0, f"and {len(reasons) - most:,} more of the {mice(len(reasons))} that failed"
            )
        if whole:
            found.append((whole, self.command(cohort.name)))
        return found

    def explain(self, cohort: Cohort, verdict: Verdict, most: int) -> str:
        parts = self.failures(cohort, verdict, most)
        return "\n".join(
            line for whys, again in parts for line in (*whys, f"  To reproduce: {again}")
        )


def run_night(
    name: str | Path | None,
    lab: LabFolder,
    out: Path | None = None,
    workers: Workers = ALL_CORES,
    *,
    seed: int | None = None,
    only: Sequence[str] = (),
    keep_sessions: bool = False,
    say: Callable[[str], object] = lambda _: None,
) -> Night:
    """Run a config, or go on with the unfinished run of it in `out`. The lab is only read."""
    if keep_sessions and workers.scheduler:
        raise InputError("sessions can be kept only from this computer; leave --scheduler out")
    config, store = load_config(name, lab), Store((out or lab.path / "nightly").resolve())
    chosen = _chosen(config, only)
    essence = [keep_sessions, [(cohort.essence(), names) for cohort, names in chosen]]
    inputs = hashlib.sha256(repr(essence).encode()).hexdigest()[:12]
    seed = config.file.seed if seed is None else seed
    with store.held():
        run, news = store.begin(inputs, rig_digest(), seed, config.file.keep_runs)
        if news:
            say(news)
        scratch = None if workers.scheduler else store.scratch
        births = [
            Birth(cohort, each, run.seed, run.rig, scratch, keep_sessions)
            for cohort, names in chosen
            for each in names
        ]
        try:
            _raise_mice(births, store, workers, say)
            outcomes = [judge(cohort, list(_lives(store, names))) for cohort, names in chosen]
            night = Night(config, lab, store.path, run, outcomes)
            _write_reports(night)
        except KeyboardInterrupt:
            done = sum(store.life(each.name) is not None for each in births)
            told = f"Interrupted with {done:,} of {mice(len(births))} done. {_GO_ON}"
            raise RigError(told) from None
        store.finish(run, passed=night.passed)
    return night


def _chosen(config: Config, only: Sequence[str]) -> list[tuple[Cohort, list[str]]]:
    wanted, chosen = {folded(each) for each in only}, []
    known = [each for cohort in config.cohorts for each in (cohort.name, *cohort.mice)]
    for each in only:
        if folded(each) not in map(folded, known):
            raise InputError(f"{config.path} has no cohort or mouse '{each}'{suggest(each, known)}")
    for cohort in config.cohorts:
        whole = not only or folded(cohort.name) in wanted
        if names := [each for each in cohort.mice if whole or folded(each) in wanted]:
            chosen.append((cohort, names if cohort.course else []))
    return chosen


def _raise_mice(
    births: list[Birth], store: Store, workers: Workers, say: Callable[[str], object]
) -> None:
    left = [each for each in births if not store.life(each.name)]
    if len(left) < len(births):
        say(f"Continuing: {len(births) - len(left):,} of {mice(len(births))} are done already.")
    with store.scratch_space():
        try:
            for life, lab in workers.map(live, left, "mice") if left else ():
                store.save(life, lab)
        except RigError:
            raise
        except Exception as error:  # of a disk, joblib or Dask, since `live` keeps all others
            raise RigError(f"The run broke off: {error!r}\n{_GO_ON}") from None


def _lives(store: Store, names: list[str]) -> Iterator[Life]:
    choices = 0
    for name in names:
        if not (life := store.life(name)):
            raise RigError(f"the results of {name} have gone from {store.path}; run it again")
        if choices >= MOST_REGRESSED:
            life.foraging.stretches.clear()
        choices += sum(map(len, life.foraging.stretches))
        yield life


def _write_reports(night: Night) -> None:
    # They import this module, and the page is slow to import.
    from rig.lab.nightly.junit import write_junit
    from rig.lab.nightly.report import write_report

    write_junit(night, night.folder / JUNIT)
    write_report(night, night.folder / REPORT)
