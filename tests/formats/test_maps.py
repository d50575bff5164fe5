"""Analysing other programs' files through maps."""

import json

import numpy as np
import pandas as pd
import pytest

import rig
from rig import analysis, shipped
from rig.errors import InputError
from rig.formats.maps import MAPS, check_map, is_map_file, load_map
from rig.formats.tables.choices import Layout, read_choices
from rig.yamlfile import FileProblems, read_yaml
from tests.formats.support import (
    DETAILS,
    NEVER,
    PYBPOD_TOP,
    bpod_trial,
    command,
    pybpod_trial,
    real,
    save_mat,
    session_data,
)

PAPER_STATES = ["LeftReward", "RightReward", "NoRewardLeft", "NoRewardRight", "timeout"]
OWN_MAP = "format: 1\nleft: [paid_l, dry_l]\nright: [paid_r, dry_r]\nrewarded: [paid_l, paid_r]\n"


def bpod_file(path, visited, states=PAPER_STATES, **more):
    """`visited` has the states of each trial."""
    never = dict.fromkeys(states, NEVER)
    trials = [
        bpod_trial(never | {name: [[n, n + 1]] for n, name in enumerate(names.split())})
        for names in visited
    ]
    return save_mat(path, session_data(trials, 10.0 * np.arange(len(trials)), **more))


def write(path, text):
    path.write_text(text, "utf-8")
    return path


def test_papers_files_fit_as_their_table_does(tmp_path):
    table = analysis.simulate("dt", sessions=1, seed=1).table()[:400]
    for half, part in enumerate((table[:200], table[200:])):
        sides = part.choice.str.capitalize()
        visited = np.where(part.rewarded == 1, sides + "Reward", "NoReward" + sides)
        odds = {
            "LeftProbabilities": [*part.p_left, 0.1],
            "RightProbabilities": [*part.p_right, 0.1],
        }
        name = f"{half + 9}_DK_4_FreeChoiceDyn_{['May30', 'Jun01'][half]}_2016_Session1.mat"
        bpod_file(tmp_path / "mice" / name, [*visited, "timeout"], **odds)
    choices = read_choices(tmp_path / "mice")
    assert [(one.subject, one.name[:2]) for one in choices.sessions] == [
        ("DK_4", "9_"),
        ("DK_4", "10"),
    ]
    assert list(choices.column("p_left")) == list(table.p_left)
    found = json.loads(command("fit", tmp_path / "mice", "--json"))
    expected = analysis.fit(table.assign(session=np.arange(400) // 200))
    assert found["trials"] == 400 and not found["simulated"]
    assert found["log_likelihood"] == pytest.approx(expected.log_likelihood)


def test_papers_delay_and_inactivated_states_are_choices_without_water(tmp_path):
    visited = ["LeftRewardDelay", "RightRewardDelay RightReward", "RightInactivated", "timeout"]
    path = bpod_file(tmp_path / "a.mat", [*visited, "NoRewardLeft NoRewardRight"])
    choices = read_choices(path)
    assert (list(choices.choice), list(choices.rewarded)) == ([0, 1, 1], [0, 1, 0])
    assert choices.notes == (
        "a.mat: Trials that went both left and right count as no choice: 1.",
        "a.mat: Trials that went neither left nor right have no choice: 1. "
        "Only they visit timeout.",
    )


def test_task_that_only_shares_some_state_names_gets_no_map(tmp_path):
    states = ["LeftReward", "RightReward", "LeftRewardDelay", "RightRewardDelay", "Punish"]
    path = bpod_file(tmp_path / "a.mat", ["LeftReward", "Punish"], states)
    with pytest.raises(InputError, match=r"Punish.*--map"):
        read_choices(path)


@pytest.mark.slow
def test_own_map_serves_pybpod_and_bpod_files_in_each_command(tmp_path):
    states = ["paid_l", "dry_l", "paid_r", "dry_r"]
    visited = list(np.random.default_rng(1).choice(states, 80))
    rows = [pybpod_trial(5.0 * n, [("wait", 1), (name, 2)]) for n, name in enumerate(visited)]
    bpod_file(tmp_path / "data" / "a.mat", visited, states)
    write(tmp_path / "data" / "b.csv", PYBPOD_TOP + "".join(rows))
    own = write(tmp_path / "own.yaml", OWN_MAP)
    for session in read_choices(tmp_path / "data", Layout(map=own)).sessions:
        assert list(session.trials["choice"]) == [name[-1] == "r" for name in visited]
        assert list(session.trials["rewarded"]) == [name[0] == "p" for name in visited]
    options = [tmp_path / "data", "--map", own, "--jobs", 1]
    compared = command("compare", *options, "--model", "dt", "--model", "direct_actor", "--json")
    assert json.loads(compared)["trials"] == 160
    command("report", *options, "--out", tmp_path / "report.html")
    assert "One fit to all 80 trials" in (tmp_path / "report.html").read_text("utf-8")


def test_misspelt_state_is_refused_rather_than_losing_its_trials(tmp_path):
    path = bpod_file(tmp_path / "a.mat", ["paid_l"], ["paid_l", "dry_left", "paid_r", "dry_r"])
    with pytest.raises(InputError, match="no state 'dry_l'; did you mean 'dry_left'"):
        read_choices(path, Layout(map=write(tmp_path / "own.yaml", OWN_MAP)))


def test_values_saved_for_each_trial_serve_by_a_map_or_by_options(tmp_path):
    values = {"Custom": {"ChoiceLeft": [1, 0, np.nan], "Paid": [0, 1, 0], "Odour": [5, -5, 2]}}
    path = bpod_file(tmp_path / "a.mat", ["a"] * 3, ["a"], Choice=[7, 8, 9], **values)
    text = "format: 1\nleft: {Custom.ChoiceLeft: true}\nright: {Custom.ChoiceLeft: 0}\n"
    text += "rewarded: {Custom.Paid: [1, 2]}\ncolumns: {stimulus: Custom.Odour}\n"
    columns = {"choice": "Custom.ChoiceLeft", "rewarded": "Custom.Paid", "stimulus": "Custom.Odour"}
    own = write(tmp_path / "own.yaml", text)
    for layout in (Layout(map=own), Layout(columns, {"left": 1, "right": 0})):
        choices = read_choices(path, layout)
        assert (list(choices.choice), list(choices.rewarded)) == ([0, 1], [0, 1])
        assert list(choices.column("stimulus")) == [5, -5]
    assert list(load_map(own).apply(rig.load(path)).trials.choice[:2]) == ["left", "right"]


def test_folder_names_what_it_leaves_out_and_counts_an_export_once(tmp_path):
    data = tmp_path / "data"
    good = bpod_file(data / "M1_Choice_May19_2016_Session1.mat", ["LeftReward"] * 3)
    command("simulate", "vi", "--trials", 10, "--seed", 1, "--out", data / "own")
    command("export", data / "own", "--out", data / "own.mat")
    command("export", data / "own", "--out", data / "own.nwb", *DETAILS)
    command("export", good, "--out", data / "again.mat")
    save_mat(data / "Session Settings" / "Default.mat", {"a": 1}, name="ProtocolSettings")
    (data / "torn.mat").write_bytes(good.read_bytes()[:200])
    choices = read_choices(data)
    assert [(one.subject, len(one.chose)) for one in choices.sessions] == [
        ("M1", 3),
        ("virtual", 10),
    ]
    (note,) = choices.notes
    assert note.startswith("Left out") and "torn.mat is damaged" in note
    for export in ("own.mat", "own.nwb"):
        alone = read_choices(data / export)
        assert alone.simulated and list(alone.choice) == list(choices.choice[3:])
    with pytest.raises(InputError, match=r"torn\.mat is damaged"):
        read_choices(data / "torn.mat")


def test_real_allen_file_gives_the_choices_of_its_extracted_table():
    path = real("foraging_aind/703548_2024-03-01_08-51-32.nwb")
    table = pd.read_csv(real("foraging_aind/aind_trials.csv")).query("session == @path.stem")
    table = table[table.animal_response != 2]
    choices = read_choices(path)
    assert list(choices.choice) == list(table.animal_response)
    assert list(choices.rewarded) == list(table.rewarded_historyL | table.rewarded_historyR)
    assert choices.sessions[0].trials["end_s"][0] == pytest.approx(8.686, abs=0.001)
    assert list(choices.column("p_right")) == pytest.approx(list(table.reward_probabilityR))
    assert json.loads(command("fit", path, "--json"))["trials"] == len(table) > 400


def test_maps_are_told_from_every_other_shipped_file():
    for path in [*shipped.CONFIGS.rglob("*.yaml"), *shipped.PROTOCOLS.glob("*.yaml")]:
        assert is_map_file(read_yaml(path)) == (path.parent == MAPS)
    assert all(check_map(path).file.about for path in MAPS.glob("*.yaml"))


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("rewarded:", "reward:", ":4: unknown key 'reward'; did you mean 'rewarded'"),
        ("[paid_l, dry_l]", "[]", ":2: left: expected states"),
        ("[paid_l, dry_l]", "{states: {a: b}}", ":2: left: expected states"),
        ("[paid_l, dry_l]", "paid_l, dry_l", ":2: left: put several states in brackets"),
        ("dry_r", "dry_l", ":3: the state 'dry_l' cannot mean both"),
        ("format: 1", "format: 1\noptional: [dry]", ":2: the map does not use 'dry'"),
        ("format: 1", "format: 1\nfile_name: '{mouse}_*'", ":2: file_name needs {subject}"),
        ("format: 1", "format: 2", ":1: this is format 2"),
    ],
)
def test_mistake_in_a_map_has_its_line(tmp_path, old, new, problem):
    with pytest.raises(FileProblems) as caught:
        check_map(write(tmp_path / "own.yaml", OWN_MAP.replace(old, new)))
    assert f"own.yaml{problem}" in str(caught.value)
