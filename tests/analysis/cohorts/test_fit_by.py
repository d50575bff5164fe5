import json

import pandas as pd
import pytest

from rig import analysis
from rig.errors import InputError
from tests.analysis.commands import rig, simulate_session

BETAS = {"A1": 2.0, "A2": 2.5, "B1": 6.0, "B2": 7.0}


@pytest.fixture(scope="module")
def table():
    mice = [
        analysis.simulate("fq", {"alpha": 0.4, "beta": beta}, sessions=2, seed=n, subject=name)
        for n, (name, beta) in enumerate(BETAS.items())
    ]
    table = analysis.read_choices(mice).table()
    genotypes = {"A1": "WT", "A2": "wt ", "B1": "KO", "B2": "KO"}
    return table.assign(Genotype=table["subject"].map(genotypes))


def fit_json(table, tmp_path, *options):
    table.to_csv(path := tmp_path / "trials.csv", index=False)
    return json.loads(
        rig("fit", path, "--model", "fq", "--lab", tmp_path / "lab", *options, "--json")
    )


@pytest.mark.slow
def test_each_subject_gets_the_fit_that_it_would_get_alone(table, tmp_path):
    fits = fit_json(table, tmp_path, "--by", "Mouse")["fits"]
    assert [one["subject"] for one in fits] == list(BETAS)
    for one in fits:
        alone = analysis.fit(table[table["subject"] == one["subject"]], "fq")
        assert one["parameters"] == alone.parameters


def test_sessions_of_one_name_stay_apart(table, tmp_path):
    fits = fit_json(table, tmp_path, "--by", "session")["fits"]
    assert [(one["subject"], one["session"]) for one in fits[1:3]] == [("A1", "2"), ("A2", "1")]
    assert len(analysis.fit_by([table, table], "session", "fq").fits) == 2 * len(fits) == 16


@pytest.mark.parametrize("written_once", [False, True])
def test_a_column_makes_groups_however_it_is_spelt(table, tmp_path, written_once):
    if written_once:
        table = table.copy()
        table.loc[table["subject"].duplicated(), ["subject", "Genotype"]] = ""
    found = fit_json(table, tmp_path, "--by", "genotype")
    groups = [(one["genotype"], one["subjects"], one["sessions"]) for one in found["fits"]]
    assert groups == [("WT", ["A1", "A2"], 4), ("KO", ["B1", "B2"], 4)]
    assert "add --hierarchical" in found["notes"][-1]


def test_a_hierarchical_fit_reports_subjects_groups_and_their_difference(table, tmp_path):
    found = fit_json(table, tmp_path, "--by", "genotype", "--hierarchical")
    betas = {one["subject"]: one["parameters"]["beta"] for one in found["fits"]}
    assert betas == pytest.approx(BETAS, rel=0.15)
    (pair,) = found["differences"]
    assert (pair["group"], pair["minus"]) == ({"genotype": "KO"}, {"genotype": "WT"})
    assert pair["differences"]["beta"] == pytest.approx(4.2, abs=0.8)
    text = rig(
        "fit", tmp_path / "trials.csv", "--model", "fq", "--by", "genotype", "--hierarchical"
    )
    assert "KO minus WT" in text


def test_sessions_shrink_towards_their_own_subject(table):
    found = analysis.fit_by(table, "session", "fq", hierarchical=True)
    assert [one.group["subject"] for one in found.hierarchy.groups] == list(BETAS)


def test_what_is_left_out_is_named(table):
    colony = {"a1": {"Diet": "chow"}, "A2": {"Diet": "fat"}, "B1": {"Diet": ""}}
    found = analysis.fit_by(table, "diet", "fq", colony=colony)
    assert [one.labels for one in found.fits] == [{"diet": "chow"}, {"diet": "fat"}]
    assert found.notes[-1] == "Left out 4 of 8 sessions with no diet: B1 1, B1 2, B2 1, B2 2."
    short = pd.concat([table, table.head(4).assign(subject="C1")])
    assert analysis.fit_by(short, model="fq").notes[-1] == "Left out, with under 10 choices: C1."


@pytest.mark.parametrize(
    ("by", "settings", "message"),
    [
        ("litter", {}, "neither the data nor the colony"),
        ("p_left", {}, "changes within session '1' of A1"),
        ("subject", {"hierarchical": True, "bootstrap": 50}, "drop --method and --bootstrap"),
        ("cage", {"hierarchical": True}, "every group has one member"),
        ("subject", {"hierarchical": True, "fixed": {"alpha": 0.5, "beta": 1}}, "not held"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(table, by, settings, message):
    with pytest.raises(InputError, match=message):
        analysis.fit_by(table.assign(cage=table["subject"]), by, "fq", **settings)


def test_the_colonys_columns_and_details_make_groups(table, tmp_path):
    sheet = tmp_path / "colony.csv"
    sheet.write_text("id,sex,Diet\nA1,f,chow\nA2,m,fat\nB1,f,fat\nB2,f,chow\n", encoding="utf-8")
    rig("init", "--lab", tmp_path / "lab")
    rig("subject", "import", sheet, "--lab", tmp_path / "lab")
    fits = fit_json(table, tmp_path, "--by", "diet", "--by", "sex")["fits"]
    assert [(one["diet"], one["sex"], one["subjects"]) for one in fits] == [
        ("chow", "female", ["A1", "B2"]),
        ("fat", "male", ["A2"]),
        ("fat", "female", ["B1"]),
    ]
    with pytest.raises(InputError, match="did you mean 'Diet'"):
        fit_json(table, tmp_path, "--by", "deit")


def test_rigs_own_sessions_are_split_by_their_summary_and_know_their_rewards_size(tmp_path):
    session = simulate_session("vi", tmp_path / "session", 60, "--mouse", "tireless")
    (found,) = analysis.fit_by(session, ["protocol", "date"], "fq+sizes").fits
    assert found.labels["protocol"] == "vi"
    assert found.parameters["full_size"] == pytest.approx(2.0)
