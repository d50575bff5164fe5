import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from rig import analysis
from rig.errors import InputError
from tests.analysis.commands import rig, simulate_session


@pytest.fixture(scope="module")
def mouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mouse")
    simulate_session("follow_light", folder / "a", 30)
    simulate_session("go_no_go", folder / "b", 20)
    simulate_session("pole_localization", folder / "c", 60, "--mouse", "rat")
    simulate_session("vi", folder / "d", 600, "--mouse", "tireless")
    return folder


@pytest.mark.slow
def test_fit_prints_only_json_and_a_finished_session_needs_no_pandas(mouse):
    command = [sys.executable, "-X", "importtime", "-m", "rig", "fit", mouse / "d", "--json"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    found = json.loads(result.stdout)
    assert list(found["parameters"]) == ["alpha", "beta", "phi", "theta", "tau_f", "tau_s"]
    assert (found["trials"], found["simulated"]) == (600, True)
    assert found["log_likelihood"] >= analysis.log_likelihood(mouse / "d")
    assert "pandas" not in result.stderr


def test_a_mouses_other_protocols_stay_out_of_a_fit(mouse):
    text = rig("fit", mouse)
    assert "Simulated data. Model dt: 600 trials in 1 session\n" in text
    assert "Left out 3 of 4 sessions" in text
    assert json.loads(rig("fit", mouse, "--model", "threshold_choice", "--json"))["trials"] == 60
    assert (
        json.loads(rig("fit", mouse, "--protocol", "pole_localization", "--json"))["trials"] == 60
    )


def test_options_name_a_tables_columns_and_codes(tmp_path):
    table = analysis.simulate().table()
    coded = table.assign(y=table["choice"].map({"left": 2, "right": 1})).drop(columns="choice")
    coded.to_csv(path := tmp_path / "coded.csv")
    options = ["--column", "choice=y", "--code", "left=2", "--code", "Right=1", "--json"]
    assert json.loads(rig("fit", path, *options))["parameters"] == analysis.fit(table).parameters


def test_agents_print_the_documented_json():
    found = json.loads(
        rig("agents", "--model", "dt", "--model", "oracle", "--sessions", 1, "--json")
    )
    assert {"reward_per_trial", "switch_rate", "regret", "trials"} <= found["dt"].keys()
    assert found["dt"]["regret"] > found["oracle"]["regret"] == 0
    assert found["dt"]["regret_se"] is None


def test_agents_take_a_schedule():
    options = ["--pair", "0:1", "--block-length", 10, "--blocks", 2, "--sessions", 3, "--json"]
    found = json.loads(rig("agents", "--model", "oracle", *options))["oracle"]
    assert (found["trials"], found["reward_per_trial"]) == (60, 1)


@pytest.mark.parametrize(
    ("arguments", "shown", "key"),
    [
        ("compare DATA --model fq --model dt", "held-out AUC", "models"),
        ("regress DATA --extended --lags 3", "left no reward", "weights"),
        ("describe DATA", "Psychometric fit", "regret"),
        ("fit DATA --model fq --bootstrap 20 --fix alpha=0.5", "97.5 %", "intervals"),
        ("tune --model fq --effort 0.02", "alpha=", "fq"),
        ("recover --model fq --repeats 3", "median", "alpha"),
    ],
)
def test_each_analysis_prints_a_table_or_json(mouse, arguments, shown, key):
    words = [mouse if word == "DATA" else word for word in arguments.split()]
    text = rig(*words)
    assert shown in text
    assert text.startswith("Simulated")
    assert json.loads(rig(*words, "--json"))[key]


@pytest.mark.slow
def test_a_report_covers_every_protocol_and_says_that_it_is_simulated(mouse, tmp_path):
    rig("report", mouse, "--out", out := tmp_path / "mouse.html", "--jobs", 1)
    page = out.read_text(encoding="utf-8")
    for expected in ("no animal made", "outcome=", "lit=center", "sigma", "tau_s", "a regret of"):
        assert expected in page
    with pytest.raises(InputError, match="--replace"):
        rig("report", mouse, "--out", out)


def test_a_report_on_a_few_real_trials_says_what_it_cannot_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("subject,choice,rewarded\n<b>,L,1\n,R,0\n", encoding="utf-8")
    (tmp_path / "report.html").touch()
    assert rig("report", "t.csv") == "Wrote report-2.html\n"
    page = (tmp_path / "report-2.html").read_text(encoding="utf-8")
    assert "Not shown: a fit needs 10 trials" in page
    assert "<b>" not in page
    assert "imulated" not in page


@pytest.mark.slow
def test_a_cohorts_report_brackets_what_one_subjects_trials_cannot_identify(tmp_path):
    task = analysis.ForagingTask(blocks=1)
    analysis.report(
        [analysis.simulate("dt_human", task=task, seed=n, subject=f"m{n}") for n in range(2)],
        tmp_path / "cohort.html",
    )
    page = (tmp_path / "cohort.html").read_text(encoding="utf-8")
    assert re.search(r">\(-?\d[^<]*\)</td>", page)
    assert "A value in brackets is not identifiable" in page


@pytest.mark.slow
def test_reproduce_sets_every_figure_beside_the_published_values(tmp_path):
    text = rig("reproduce", "--scale", 0.02, "--jobs", 1, "--out", tmp_path / "paper.html")
    assert len(re.findall("^Figure ", text, re.MULTILINE)) == 12
    assert "recordings" not in text
    peak = next(line for line in text.splitlines() if "lag of the peak" in line)
    assert peak.split()[-4:] == ["5", "5", "simulated", "yes"]
    assert (tmp_path / "paper.html").read_text(encoding="utf-8").count("<img") == 20


@pytest.mark.slow
def test_reproduce_analyses_the_sessions_given_as_recordings(tmp_path):
    table = analysis.simulate(sessions=4).table()[["session", "choice", "rewarded"]]
    found = analysis.reproduce(tmp_path / "paper.html", table, figures=["3"])["3"]
    assert {finding.source for finding in found} == {"recordings"}
    assert "needs 4 sessions that differ in contrast" in found[3].obtained
    assert "r = " in found[6].obtained
    assert "needs a column reaction_s" in found[8].obtained


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("agents --pair 0.4", "LEFT:RIGHT"),
        ("agents --block-length long", "50-150"),
        ("agents --set beta=1,5", "decimal"),
        ("agents --sessions 0", "sessions must be"),
        ("fit nowhere.csv", "no file or folder"),
        ("fit nowhere.csv --column side=x", "unknown role 'side'"),
        ("reproduce --figure 9", "unknown figure"),
    ],
)
def test_a_bad_option_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        rig(*arguments.split())


@pytest.mark.parametrize("name", ["", "X1_GoNoGo_20260103_090000.mat"])
def test_another_programs_file_with_no_left_or_right_has_a_page(tmp_path, name):
    rig("report", Path(__file__).parent / "reports" / "data" / name, "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Over all 6 trials" in page
    assert "visited " in page
