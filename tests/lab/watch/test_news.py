"""What is said and when, about a real lab on a made-up clock."""

import random
from dataclasses import replace

import msgspec
import pytest

from rig.lab.concerns import YES, Concern
from rig.lab.monitor.status import BoxStatus, Monitor, standing_concerns
from rig.lab.monitor.survey import SurveyedBox
from rig.lab.monitor.vitals import Vitals
from rig.lab.records.claims import Claim
from rig.lab.watch import news
from rig.lab.watch.memory import Memory
from rig.lab.watch.settings import AlertSettings
from rig.lab.watch.view import LabView
from rig.lab.welfare import standing, top_ups
from tests.lab.bench import add_mouse
from tests.lab.watch.listening import underweight


class Watcher:
    """It is restarted at every look, with only its stored memory."""

    def __init__(self, lab, **settings):
        self.lab, self.memory = lab, Memory()
        quiet = {"water_deadline": "never", "daily_summary": "never"}
        self.settings = AlertSettings(format=1, **quiet | settings)
        if deadline := settings.get("water_deadline"):
            lab.folder.alerts.write_text(f"format: 1\nwater_deadline: {deadline}\n")

    def view(self):
        survey, boxes = Monitor(self.lab).look()
        found = tuple(e for e in standing_concerns(survey, boxes) if e.kind != "unwatched")
        return LabView(self.lab.now(), self.settings, survey, concerns=found)

    def after(self, view=None, **span):
        self.lab.clock.pass_time(**span)
        self.memory = msgspec.json.decode(msgspec.json.encode(self.memory), type=Memory)
        view = replace(view, at=self.lab.now()) if view else self.view()
        self.last = news.take_in(self.memory, view)
        return [each.occasion for each in self.last]

    def in_a_box(self, *kinds):
        claim = Claim("id1", "session", "m1", True, "box1", "port", "vi", None, self.lab.now())
        found = tuple(Concern("alarm", e, e, subject="m1", box="box1") for e in kinds)
        box = BoxStatus(SurveyedBox("box1", "box1", claim), "running", "m1", Vitals(), found)
        return replace(self.view(), boxes=(box,), concerns=found)


def test_an_alarm_is_told_as_it_begins_lasts_and_is_acknowledged(lab):
    watcher = Watcher(lab)
    assert watcher.after() == []
    underweight(lab)
    assert watcher.after() == ["begun"]
    assert "m1 weighed 18 g" in watcher.last[0].text
    assert watcher.after(minutes=59) == []
    assert watcher.after(minutes=1) == ["again"]
    assert watcher.after(minutes=1) == []
    standing.acknowledge(lab, standing.welfare(lab).alarms, "given a bottle")
    assert watcher.after() == []
    assert watcher.after(seconds=5) == ["over"]
    assert watcher.after(hours=2) == []


def test_nothing_is_over_while_the_lab_cannot_be_read(lab):
    watcher = Watcher(lab)
    underweight(lab)
    watcher.after()
    sound = lab.folder.database.read_bytes()
    lab.folder.database.write_bytes(b"not a database" * 100)
    assert watcher.after() == ["begun"] and "damaged" in watcher.last[0].text
    assert watcher.after(minutes=5) == []
    lab.folder.database.write_bytes(sound)
    assert watcher.after() + watcher.after(seconds=5) == ["over"]
    assert "damaged" in watcher.last[0].text


def test_a_lost_link_that_becomes_a_fault_is_not_over(lab):
    watcher = Watcher(lab)
    assert watcher.after(watcher.in_a_box("link_lost")) == ["begun"]
    assert watcher.last[0].text == "box1 (m1): link_lost" and not watcher.last[0].colony_key
    assert watcher.after(watcher.in_a_box("fault"), seconds=30) == ["begun"]
    assert watcher.after(watcher.in_a_box("fault"), seconds=30) == []
    watcher.after(watcher.in_a_box())
    assert watcher.after(watcher.in_a_box(), seconds=5) == ["over", "over"]


@pytest.mark.parametrize("seed", range(5))
def test_however_an_alarm_flickers_its_beginnings_and_ends_alternate(lab, seed):
    watcher, chance, said = Watcher(lab), random.Random(seed), []
    on, off = watcher.in_a_box("beam_chattering"), watcher.in_a_box()
    for _ in range(300):
        view = chance.choice([on, off, off])
        said += watcher.after(view, seconds=chance.choice([1, 1, 1, 40]))
        assert view is off or said[-1] != "over"
    said = [each for each in said if each != "again"]
    assert set(said[::2]) == {"begun"} and set(said[1::2]) == {"over"} and len(said) < 40


def test_the_evening_deadline_names_those_still_due(lab):
    add_mouse(lab, "m2")
    watcher = Watcher(lab, water_deadline="18:00")
    top_ups.give(lab, "m2", answers=YES)
    assert watcher.after(hours=8, minutes=59) == []
    assert watcher.after(minutes=1) == ["begun"]
    assert watcher.last[0].text == "1 animal is still due water after 18:00: m1 (1.00 mL)"
    top_ups.give(lab, "m1", answers=YES)
    assert watcher.after() + watcher.after(seconds=5) == ["over"]


def test_midnight_is_no_all_clear_for_a_mouse_that_was_forgotten(lab):
    watcher = Watcher(lab, water_deadline="18:00")
    assert watcher.after(hours=14) == ["begun"]
    assert watcher.after(hours=1) == ["begun"] and "short of water" in watcher.last[0].text
    assert watcher.after(minutes=5) == []


def test_there_is_one_summary_a_day(lab):
    watcher = Watcher(lab, daily_summary="10:00")
    assert watcher.after() == []
    assert watcher.after(hours=3) == ["summary"]
    assert "1 animal on restricted water; 0 ran today.\nStill due water: m1" in watcher.last[0].text
    assert watcher.after(hours=1) == []
    top_ups.give(lab, "m1", answers=YES)
    assert watcher.after(hours=21) == ["summary"]
    assert Watcher(lab, daily_summary="10:00").after() == []  # it has only just been set up


def test_records_that_have_yet_to_be_synced_raise_no_alarm(lab):
    watcher = Watcher(lab)
    underweight(lab)
    assert watcher.after(replace(watcher.view(), caught_up=False)) == []
    assert watcher.after() == ["begun"]


def test_many_alarms_at_once_make_a_few_letters_that_leave_nobody_out(lab):
    watcher = Watcher(lab)
    found = [Concern("alarm", "k", f"mouse{n}. " + "x" * 80, subject=str(n)) for n in range(100)]
    watcher.after(replace(watcher.view(), concerns=tuple(found)))
    bodies = [letter.body for letter, _ in news.letters(watcher.last, "pc")]
    assert len(bodies) == 3 and all("".join(bodies).count(f"mouse{n}.") == 1 for n in range(100))
