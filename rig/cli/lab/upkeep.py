"""`rig flush` and `rig doctor`."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli import diagnosis, options
from rig.cli.lab import shared
from rig.cli.lab.shared import Boxes, open_lab
from rig.errors import InputError, RigError, suggest

if TYPE_CHECKING:
    from rig.lab.board_jobs import Job
    from rig.lab.connection import Connection
    from rig.lab.lab import Lab
    from rig.lab.upkeep.findings import Finding

app = typer.Typer()


def _box_names(
    home: "Lab", given: list[str] | None, port: str | None, every: bool
) -> list[str | None]:
    from rig.lab import boxes

    names = list(dict.fromkeys(given or (boxes.names(home) if every and not port else ())))
    if port and len(names) > 1:
        raise InputError("--port is for one box")
    return [*names] or [None]


@app.command()
def flush(
    box: Boxes = None,
    every: Annotated[bool, typer.Option("--all", help="Every box of the lab, at once.")] = False,
    port: options.Port = None,
    valve: shared.Valves = None,
    time: Annotated[
        str | None, typer.Option(metavar="5s", help="Each valve's time open. [default: 5s]")
    ] = None,
    volume: Annotated[
        str | None, typer.Option(metavar="1mL", help="From each calibrated valve.")
    ] = None,
    feeder: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run this feeder, and no water.")
    ] = None,
    pellets: Annotated[
        int | None, typer.Option(metavar="N", help="From the feeder. [default: 5]")
    ] = None,
    by: shared.By = None,
    lab: options.Lab = None,
) -> None:
    """Run water through the lines. Ctrl-C ends it, and so does a dead computer."""
    from rig import units
    from rig.cli.progress import run_jobs
    from rig.lab.connection import to_board
    from rig.lab.upkeep import flush

    if time and volume:
        raise InputError("give --time or --volume, not both")
    is_food = feeder is not None or pellets is not None
    if is_food and (time or volume or valve):
        raise InputError("a feeder is flushed by itself, with no --time, --volume or --valve")
    home, failed = open_lab(lab, by), list[str]()
    names = _box_names(home, box, port, every)
    amount = units.parse_as(volume, "ul") if volume else units.parse_as(time or "5s", "s")
    make = flush.by_volume if volume else flush.by_time

    def give(job: "Job") -> str:
        try:
            summary = job.run()
        except RigError as error:
            failed.append(f"{job.connection.box.name}: {error}")
            return ""
        end = summary.ending
        said = f"{job.connection.box.name}: {flush.given(summary)}"
        if end.reason == "fault":
            failed.append(f"{job.connection.box.name}: {end.message}")
        return said + ("" if end.reason == "trials" else f", then {end.message}")

    jobs = []
    for name in names:
        try:
            to = to_board(home, name, port)
            if is_food:
                jobs.append(flush.of_feeder(home, to, feeder, pellets))
            else:
                jobs.append(make(home, to, amount, valve or ()))
        except RigError as error:
            if len(names) == 1:
                raise
            failed.append(f"{name}: {error}")
    for said in filter(None, run_jobs([(job, partial(give, job)) for job in jobs])):
        print(said)
    if failed:
        raise RigError("\n".join(failed))


@app.command()
def doctor(
    box: Boxes = None,
    port: options.Port = None,
    guided: Annotated[
        bool, typer.Option("--guided", help="Also test each port and device with you.")
    ] = False,
    answer: Annotated[
        list[str] | None,
        typer.Option(metavar="left.light=yes", help="What you saw or heard."),
    ] = None,
    wait: Annotated[str, typer.Option(metavar="20s", help="For each guided poke.")] = "20s",
    acceptance: diagnosis.Acceptance = False,
    cable: diagnosis.CableEnds = None,
    unplug: diagnosis.Unplug = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The report.")] = None,
    by: shared.By = None,
    lab: options.Lab = None,
) -> None:
    """Check the lab and every box, and write a report. Exits with 1 if a check fails."""
    from concurrent.futures import ThreadPoolExecutor

    from rig import units
    from rig.lab.connection import to_board
    from rig.lab.upkeep.doctor import check_box, check_lab, write_report
    from rig.lab.upkeep.findings import Finding

    home, answers, wait_s = open_lab(lab, by), _answers(answer), units.parse_as(wait, "s")
    if out and (out.exists() or not out.parent.is_dir()):
        raise InputError(f"cannot write {out}: it exists already, or its folder does not")
    if answers and not guided:
        raise InputError("--answer goes with --guided")
    if (cable is not None or unplug) and not acceptance:
        raise InputError("--cable and --unplug go with --acceptance")
    if acceptance and guided:
        raise InputError("run --acceptance first, and then --guided, which gives water")
    if acceptance:
        raise typer.Exit(diagnosis.run_acceptance(home, box or [], port, cable, unplug, out))
    connections, lost = [], []
    for name in _box_names(home, box, port, every=True):
        try:
            connections.append(to_board(home, name, port))
        except RigError as error:
            if box and isinstance(error, InputError):
                raise
            lost.append(Finding(name or "", "board", "fail", str(error)))
    asked = {
        f"{p}.{part}" for c in connections for p in c.box.file.ports for part in ("light", "valve")
    }
    if guided:
        from rig.lab.upkeep.device_checks import tryouts

        asked |= {f"{t.name}.{t.part}" for c in connections for t in tryouts(c.box) if t.question}
    if connections and (unknown := answers.keys() - asked):
        raise InputError(
            f"there is no '{min(unknown)}' to answer for{suggest(min(unknown), asked)}"
        )
    findings = _shown([*check_lab(home), *lost])
    with ThreadPoolExecutor(max(len(connections), 1)) as pool:
        checked = list(pool.map(lambda to: check_box(home, to), connections))
    for to, own in zip(connections, checked, strict=True):
        findings += _shown(own)
        if guided and own[0].status == "ok":
            findings += _shown(_guided(home, to, answers, wait_s))
    if not guided:
        print("Lights, valves and pokes were not tested; --guided does that.")
    print(f"Report: {write_report(home, findings, out)}")
    raise typer.Exit(1 if any(each.status == "fail" for each in findings) else 0)


def _answers(given: list[str] | None) -> dict[str, bool]:
    answers = {}
    for each in given or ():
        name, _, word = each.partition("=")
        if word.lower() not in ("yes", "no"):
            raise InputError(f"write an answer as left.light=yes or left.valve=no, not '{each}'")
        answers[name] = word.lower() == "yes"
    return answers


def _shown(findings: Iterable["Finding"]) -> list["Finding"]:
    kept = []
    for each in findings:
        status = each.status if each.status == "ok" else each.status.upper()
        print(f"{status:8}{each.box or 'lab':9} {each.check}: {each.text}", flush=True)
        kept.append(each)
    return kept


def _guided(
    home: "Lab", to: "Connection", answers: dict[str, bool], wait_s: float
) -> Iterator["Finding"]:
    from rig.lab.upkeep.doctor import port_test

    for port in to.box.file.ports:
        test = port_test(home, to, port, wait_s)
        print(f"{to.box.name}: {test.instruction}", flush=True)
        yield (beam := test.run())
        if beam.status == "skipped":
            return
        for part, question in test.questions.items():
            seen = answers.get(f"{port}.{part}")
            if seen is None and shared.at_terminal():
                seen = typer.confirm(question, default=None)
            yield test.answered(part, seen)
    yield from _tryouts(home, to, answers, wait_s)


def _tryouts(
    home: "Lab", to: "Connection", answers: dict[str, bool], wait_s: float
) -> Iterator["Finding"]:
    from rig.lab.upkeep.device_checks import tryouts

    box = to.box.name
    for test in tryouts(to.box, wait_s):
        seen = answers.get(f"{test.name}.{test.part}")
        if seen is None and test.releases:
            question = f"{box}: {test.instruction} Go ahead?"
            if not (shared.at_terminal() and typer.confirm(question)):
                yield test.finding(box, "skipped", "it was not asked for, and so not switched")
                continue
        else:
            print(f"{box}: {test.instruction}", flush=True)
        if found := test.run(test.job(home, to)):
            yield found
            if found.status == "skipped":
                return
            continue
        if seen is None and shared.at_terminal():
            seen = typer.confirm(test.question, default=None)
        yield test.answered(box, seen)
