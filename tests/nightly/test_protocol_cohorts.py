"""Cohorts that play a list of protocols, as the test animals do."""

import shutil

import pytest

from rig import shipped
from rig.analysis.parallel import SERIAL
from rig.lab.storage.folder import LabFolder
from rig.nightly.cohorts import EXAMPLES
from rig.nightly.night import run_night
from rig.yamlfile import FileProblems
from tests.sim.animals.test_testers import TASKS


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives each check's reasons for failing, by cohort and check. No page is drawn."""
    monkeypatch.setattr("rig.nightly.report.write_report", lambda *_: None)
    shutil.copytree(TASKS, tmp_path / "tasks")

    def reasons(cohort, **more):
        path = tmp_path / "night.yaml"
        path.write_text(f"format: 1\nsessions: 1\ncohorts:\n  c: {{mice: 1, {cohort}}}\n")
        night = run_night(path, LabFolder(tmp_path), None, SERIAL, **more)
        return {
            (cohort.name, verdict.expectation): "\n".join(each.why for each in verdict.failures)
            for cohort, verdict in night.verdicts
        }

    return reasons


def test_each_protocol_gets_a_cohort_and_the_expert_earns_in_it(run):
    expect = "expect: {earns: true, water: true, edges: true}"
    found = run(f"mouse: expert, protocols: [vi, tasks/meals.yaml], stop: {{trials: 8}}, {expect}")
    assert {cohort for cohort, _ in found} == {"c_vi", "c_meals"}
    assert len(found) == 8 and not any(found.values())


def test_a_mouse_that_cannot_do_a_task_fails_to_earn(run):
    cohort = "mouse: dt, protocols: tasks/turning.yaml, stop: {trials: 12}, expect: {earns: true}"
    assert "it earned in none of the 12 trials" in run(cohort)["c_turning", "earns"]


@pytest.mark.parametrize(
    ("trials", "reached", "why"),
    [
        (150, "true", ""),
        (25, "{except: lucky}", "the state 'bonus' was never entered"),
        (25, "{except: [lucky, history/bonus]}", ""),
    ],
)
def test_the_explorer_must_reach_all_that_is_not_excused(run, trials, reached, why):
    cohort = f"mouse: explorer, protocols: tasks/history.yaml, stop: {{trials: {trials}}}"
    assert run(f"{cohort}, expect: {{reached: {reached}}}")["c_history", "reached"] == why


def test_only_takes_a_whole_list_or_one_of_its_protocols(run):
    cohort = "mouse: expert, protocols: [vi, reversal], stop: {trials: 5}, expect: {earns: true}"
    assert {name for name, _ in run(cohort, only=["c"])} == {"c_vi", "c_reversal"}
    assert {name for name, _ in run(cohort, only=["c_vi"])} == {"c_vi"}


@pytest.mark.parametrize(
    ("cohort", "message"),
    [
        ("mouse: expert, expect: {earns: true}", "takes no curriculum; give it 'protocols'"),
        ("protocols: vi, expect: {reached: true}", "only the mouse 'explorer'"),
        ("protocols: revresal, expect: {earns: true}", "did you mean 'reversal'"),
        ("protocols: vi, start: vi, expect: {earns: true}", "so it has no 'start'"),
        ("protocols: vi, parameters: {iv: {}}, expect: {earns: true}", "runs no protocol 'iv'"),
        ("protocols: vi, stop: {trails: 5}, expect: {earns: true}", "stop.trials"),
        ("protocols: vi, mouse: expert, expect: {lag_weights: true}", "no model of choice"),
    ],
)
def test_a_mistake_is_reported_at_its_line(run, cohort, message):
    with pytest.raises(FileProblems, match=f"night.yaml:4: .*{message}"):
        run(cohort)


@pytest.mark.slow
def test_the_shipped_config_runs_the_whole_library(tmp_path):
    """With few trials, so `reached` is left to the tests of each task."""
    text = (EXAMPLES / "library.yaml").read_text(encoding="utf-8")
    assert "trials: 400" in text
    (tmp_path / "short.yaml").write_text(text.replace("trials: 400", "trials: 15"), "utf-8")
    night = run_night(tmp_path / "short.yaml", LabFolder(tmp_path), None, SERIAL, only=["expert"])
    library = {f"expert_{path.stem}" for path in shipped.LIBRARY.glob("*.yaml")}
    assert {cohort.name for cohort, _ in night.verdicts} == library
    assert [each.failures for _, each in night.verdicts if each.failures] == []
    assert "expert_matching" in (night.folder / "report.html").read_text(encoding="utf-8")
