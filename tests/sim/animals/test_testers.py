"""The expert and the explorer, on tasks that need every kind of sensor."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import rig
from rig import analysis
from rig.cli import app
from rig.errors import InputError
from rig.lab import running
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.records import history, subjects
from rig.lab.upkeep import repair
from rig.lab.welfare import water
from rig.session.commands import ContinueCommand, DropCommand, PauseCommand
from rig.sim.animals.catalogue import animal_from_record, animal_record, load_animal
from rig.sim.board.timing import Timing
from rig.sim.faults import Faults
from rig.sim.simulate import with_animal
from rig.task.check import load_task
from rig.yamlfile import FileProblems

TASKS = Path(__file__).with_name("tasks")
QUICK = ["ratio", "low_rate", "lever_and_poke", "window", "grace", "dark_hold", "lit_licks"]
WITH_DEVICES = ["turning", "pressing", "releasing", "meals"]
EVERY_KIND = [*QUICK, *WITH_DEVICES, pytest.param("running", marks=pytest.mark.slow)]
PERFECT = {"accuracy": 1, "early_exits": 0}


def simulation_of(name, mouse, trials, settings=(), traits=(), seed=1, **more):
    path = TASKS / f"{name}.yaml"
    task = load_task(
        path if path.exists() else name, None, {"stop.trials": str(trials), **dict(settings)}
    )
    return with_animal(task, load_animal(mouse).model_copy(update=dict(traits)), seed, **more)


def played(folder, *arguments, **more):
    simulation = simulation_of(*arguments, **more)
    simulation.run(folder)
    assert not simulation.world.hazards or "faults" in more
    return rig.load(folder)


@pytest.mark.parametrize("name", EVERY_KIND)
def test_a_perfect_expert_earns_in_every_trial(name, tmp_path):
    session = played(tmp_path, name, "expert", 8, traits=PERFECT)
    assert list(session.trials.correct) == [1] * 8 and session.trials.water_ul.all()
    assert "animal_remarks" not in session.info and not session.info["quality"]["stuck"]


@pytest.mark.parametrize("name", [*QUICK, *WITH_DEVICES, "go_no_go", "reversal", "follow_light"])
def test_an_expert_with_no_accuracy_is_never_right(name, tmp_path):
    traits = {"accuracy": 0, "early_exits": name in ("grace", "dark_hold")}
    assert list(played(tmp_path, name, "expert", 8, traits=traits).trials.correct) == [0] * 8


@pytest.mark.slow
def test_the_expert_keeps_to_its_accuracy_pace_and_early_exits(tmp_path):
    traits = {"accuracy": 0.7, "early_exits": 0.2, "reaction_time": 0.5}
    session = played(tmp_path / "a", "reversal", "expert", 600, traits=traits)
    assert session.trials.correct.mean() == pytest.approx(0.7, abs=0.06)
    session = played(tmp_path / "b", "vi", "expert", 600, traits=traits)
    holds = (session.states.state == "hold_still").sum()
    assert holds / 600 - 1 == pytest.approx(0.2, abs=0.05)
    assert session.trials.reaction_s.mean() == pytest.approx(0.5, abs=0.03)


def test_the_expert_takes_any_bait_and_chooses_evenly_when_there_is_none(tmp_path):
    trials = played(tmp_path, "vi", "expert", 300, traits=PERFECT).trials
    is_baited = (trials.baited_left | trials.baited_right) == 1
    assert list(trials.rewarded == 1) == list(is_baited)
    assert 0.35 < (trials.choice[~is_baited] == "left").mean() < 0.65


def test_the_expert_comes_for_water_that_it_need_not_work_for(tmp_path):
    session = played(tmp_path, "pavlovian", "expert", 20)
    assert (session.events.event == "center.in").sum() == session.trials.rewarded.sum() > 10


@pytest.mark.parametrize("name", [*EVERY_KIND, "vi", "go_no_go", "pole_localization"])
def test_the_explorer_takes_every_transition(name, tmp_path):
    session = played(tmp_path, name, "explorer", 12)
    assert (session.info["unreached"], session.info["untaken"]) == ([], [])
    written = load_task(TASKS / f"{name}.yaml" if (TASKS / f"{name}.yaml").exists() else name)
    assert set(written.written_states) <= set(session.states.state)


def test_the_explorer_reaches_states_that_need_a_run_of_errors_or_successes(tmp_path):
    session = played(tmp_path, "history", "explorer", 150)
    assert {"help", "bonus", "lucky"} <= set(session.states.state)
    assert session.info["unreached"] == []


def test_the_explorer_names_what_it_missed_and_what_no_trial_had(tmp_path):
    arguments = ["simulate", str(TASKS / "history.yaml"), "--mouse", "explorer", "--seed", "1"]
    result = CliRunner().invoke(app, [*arguments, "--trials", "1", "--out", str(tmp_path)])
    assert "States never entered: lucky (in no trial), help (in no trial), " in result.output
    assert "\n  pay: then -> bonus\n" in result.output
    written = (tmp_path / "session.json").read_bytes()
    info, entered = json.loads(written), set(rig.load(tmp_path).states.state)
    assert set(info["unreached"]) == {"lucky", "help", "bonus"} | {"pay", "fail"} - entered
    assert info["never_offered"] == ["lucky", "help", "bonus"]
    (tmp_path / "session.json").unlink()
    CliRunner().invoke(app, ["tables", str(tmp_path)])
    assert (tmp_path / "session.json").read_bytes() == written


def test_the_explorer_gives_up_a_transition_that_cannot_be_taken(tmp_path):
    (tmp_path / "race.yaml").write_text(
        "format: 1\ntimers: {slow: {duration: 9 s}}\nstates:\n"
        "  wait: {start: slow, on: {slow.stopped: never, left.in: pay}, after: {1 s: rest}}\n"
        "  never: {then: rest}\n  pay: {water: {port: left, volume: 2 uL}, then: rest}\n"
        "  rest: {cancel: slow, after: {1 s: end}}\n"
    )
    session = played(tmp_path / "out", str(tmp_path / "race.yaml"), "explorer", 60)
    assert (session.info["unreached"], session.info["never_offered"]) == (["never"], [])
    assert session.info["rewards"] > 30


@pytest.mark.parametrize("board", ["r0.5-v22", "r1.0-v22", "mega"])
def test_the_expert_plays_on_through_a_slow_and_failing_link(board, tmp_path):
    faults = Faults.model_validate({"delay": "4 ms", "bounce": "5 %", "reset_every": "60 s"})
    timing = Timing.model_validate({"load": "1 ms", "usb_delay": "8 ms"})
    more = {"board": board, "faults": faults, "timing": timing}
    session = played(tmp_path, "follow_light", "expert", 150, traits=PERFECT, **more)
    assert session.info["quality"]["reconnects"] and session.trials.correct.mean() > 0.95


@pytest.mark.parametrize("name", [*QUICK, "turning", "meals", "follow_light", "pole_localization"])
def test_the_expert_can_read_a_trial_from_the_board_alone(name, tmp_path):
    simulation = simulation_of(name, "expert", 6, traits=PERFECT)
    simulation.world.is_served = True
    simulation.run(tmp_path)
    assert list(rig.load(tmp_path).trials.correct) == [1] * 6


def test_the_explorer_never_idles_its_session_to_an_end(tmp_path):
    (tmp_path / "slow.yaml").write_text(
        "format: 1\nstates:\n"
        "  wait: {on: {center.in: choose}, after: {20 min: miss}}\n"
        "  choose: {on: {left.in: pay}, after: {60 s: miss}}\n"
        "  miss: {record: {paid: false}, then: end}\n"
        "  pay: {record: {paid: true}, water: {port: left, volume: 2 uL}, then: end}\n"
        "stop: {idle: 4 min, engaged: paid}\n"
    )
    info = played(tmp_path / "out", str(tmp_path / "slow.yaml"), "explorer", 120).info
    assert (info["end_reason"], info["untaken"]) == ("trials", ["wait: after 20 min -> miss"])


def test_the_expert_goes_on_after_a_free_drop_and_a_pause(tmp_path):
    simulation = simulation_of("follow_light", "expert", 30, traits=PERFECT)
    for time_s in range(2, 20, 3):
        simulation.tell(time_s, DropCommand())
    simulation.tell(22, PauseCommand())
    simulation.tell(100, ContinueCommand())
    assert simulation.run(tmp_path).water.free_drops == 6
    assert list(rig.load(tmp_path).trials.correct) == [1] * 30


def test_a_seed_gives_the_same_session_whatever_was_played_before(tmp_path):
    first = played(tmp_path / "a", "window", "explorer", 30).events
    played(tmp_path / "b", "window", "expert", 30, seed=2)
    assert played(tmp_path / "c", "window", "explorer", 30).events.equals(first)


@pytest.mark.parametrize("mouse", ["expert", "explorer"])
def test_a_test_animal_counts_for_no_subject(mouse, tmp_path):
    lab = Lab.at(tmp_path / "lab", "AB")
    lab.create()
    subjects.add(lab, subjects.Subject("v1", virtual=True))
    result = running.start(lab, Request("v1", mouse=mouse, seed=1))
    assert result.summary.rewards == 20 and not result.recorded
    assert rig.load(result.folder).info["test_animal"] is True
    with pytest.raises(InputError, match="a test animal played"):
        repair.reassign(lab, result.folder, "v1", "a slip")
    repair.rebuild(lab, [result.folder])
    assert history.sessions(lab) == []
    assert not any(day.earned_ul for day in water.ledger(lab, lab.today(), lab.today(), ["v1"]))


def test_a_fit_leaves_out_test_animals(tmp_path):
    played(tmp_path / "a", "vi", "expert", 40)
    played(tmp_path / "b", "vi", "tireless", 60)
    fit = analysis.fit(tmp_path, "fq")
    assert fit.trials == 60
    assert any(note.startswith("Left out, as a test animal") for note in fit.notes)


def test_an_experts_file_can_be_extended_and_is_checked(tmp_path):
    path = tmp_path / "sloppy.yaml"
    path.write_text("format: 1\nextends: expert\naccuracy: 60 %\n")
    file = load_animal(path)
    assert (file.accuracy, file.early_exits) == (0.6, 0.05)
    assert animal_from_record(animal_record(file)) == file.model_copy(update={"extends": None})
    assert CliRunner().invoke(app, ["check", str(path)]).exit_code == 0
    path.write_text("format: 1\nextends: expert\nacuracy: 60 %\n")
    with pytest.raises(FileProblems, match=r":3: .*did you mean 'accuracy'"):
        load_animal(path)
