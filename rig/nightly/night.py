"""A whole nightly run: choose the mice, spread them over workers, judge, and write the reports."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rig.analysis.parallel import Workers
from rig.errors import InputError, RigError, suggest
from rig.lab.records.subjects import folded
from rig.lab.storage.folder import LabFolder
from rig.nightly.cohorts import Cohort, Config, load_config, rig_digest
from rig.nightly.expectations import MOST_REGRESSED, judge, mice
from rig.nightly.junit import write_junit
from rig.nightly.life import Birth, Life, live
from rig.nightly.result import Night
from rig.nightly.store import JUNIT, REPORT, Store

ALL_CORES = Workers(None)
_GO_ON = "The same command goes on from there."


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
    known = [
        each for cohort in config.cohorts for each in (cohort.written_as, cohort.name, *cohort.mice)
    ]
    for each in only:
        if folded(each) not in map(folded, known):
            raise InputError(f"{config.path} has no cohort or mouse '{each}'{suggest(each, known)}")
    for cohort in config.cohorts:
        whole = not only or not wanted.isdisjoint(map(folded, (cohort.name, cohort.written_as)))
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
    # The page is slow to import.
    from rig.nightly.report import write_report

    write_junit(night, night.folder / JUNIT)
    write_report(night, night.folder / REPORT)
