"""No analysis pools versions, simulations or unfinished games without a word."""

import json
from dataclasses import replace
from datetime import date

import pytest

from rig import analysis, shipped
from rig.analysis import pooling
from rig.errors import InputError
from tests.analysis.commands import rig, simulate_session


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    text = (shipped.PROTOCOLS / "vi.yaml").read_text(encoding="utf-8")
    (edited := folder / "vi.yaml").write_text(text.replace("5 s: end", "3 s: end", 1), "utf-8")
    simulate_session("vi", folder / "before", 150, "--mouse", "tireless")
    simulate_session(edited, folder / "after", 90, "--mouse", "tireless")
    return folder


@pytest.mark.parametrize("command", ["fit", "compare --model fq", "regress --lags 1", "describe"])
def test_every_analysis_takes_one_version_and_names_the_rest(versions, command):
    found = json.loads(rig(*command.split(), versions, "--json"))
    (note,) = [each for each in found["notes"] if "another version" in each]
    assert " after" in note and " before" not in note
    assert (found.get("trials") or found["reaction_times"][0]["count"]) in (149, 150)


def test_versions_can_be_kept_apart_or_pooled_on_request(versions):
    for column in ("version", "session"):
        found = json.loads(rig("fit", versions, "--by", column, "--json"))
        assert sorted(each["trials"] for each in found["fits"]) == [90, 150]
    found = json.loads(rig("fit", versions, "--pool-versions", "--json"))
    assert found["trials"] == 240
    assert "Versions are pooled, as asked" in " ".join(found["notes"])


def sessions_with(*changes):
    sessions = analysis.read_choices(analysis.simulate(sessions=len(changes))).sessions
    pairs = zip(sessions, changes, strict=True)
    return analysis.Choices(tuple(replace(one, **change) for one, change in pairs))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"simulated": True}, "simulated and the rest are not: expert"),
        ({"simulated": False, "info": {"completed": False}}, "quit before the end: expert"),
    ],
)
def test_a_test_animal_or_a_quitter_never_joins_real_data(other, words):
    data = sessions_with({"simulated": False}, {"subject": "expert", **other})
    alone = analysis.fit(analysis.Choices(data.sessions[:1]))
    found = analysis.fit(data)
    assert (found.parameters, found.simulated) == (alone.parameters, False)
    for result in (found, analysis.regress(data), analysis.fit_by(data, "subject")):
        assert any(words in note for note in result.notes)


def test_protocols_that_are_pooled_are_named():
    data = sessions_with({"info": {"protocol": "vi"}}, {"info": {"protocol": "vi_contrast"}})
    assert "pooled: vi (1 session), vi_contrast (1 session)" in analysis.fit(data).notes[0]
    assert not any("pooled" in note for note in analysis.fit_by(data, "protocol").notes)


def test_dates_include_both_ends_and_name_what_has_none():
    data = sessions_with({"name": "2025-03-03"}, {"name": "2025-03-05"}, {"name": "x"})
    found = pooling.between(data, date(2025, 3, 5), date(2025, 3, 5))
    assert [one.name for one in found.sessions] == ["2025-03-05"]
    assert "no date" in found.notes[-1]
    with pytest.raises(InputError, match="these ran from 2025-03-03 to 2025-03-05"):
        pooling.between(data, date(2026, 1, 1), None)
