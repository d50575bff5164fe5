"""Watches on several computers: syncing, sending once, and seeing each other's boxes."""

from dataclasses import replace
from datetime import datetime

import pytest
import requests

from rig.lab import boxes
from rig.lab.concerns import YES
from rig.lab.records import claims
from rig.lab.watch import alerter, keeper
from rig.lab.watch.keeper import Keeper
from rig.lab.welfare import standing, top_ups
from tests.lab.bench import run, wait_for
from tests.lab.watch.conftest import listener, quick  # noqa: F401
from tests.lab.watch.listening import underweight, until_all_is_sent, write_alerts
from tests.sharing.colony import sync
from tests.web.serving import page_of

pytestmark = pytest.mark.slow


@pytest.fixture
def labs(pair, listener, quick, monkeypatch):  # noqa: F811
    """Two computers on the real clock, with the same destination."""
    monkeypatch.setattr(keeper, "EVERY_S", 0.3)
    monkeypatch.setattr(alerter, "_ASK_AGAIN_S", 0.3)
    found = [replace(each, clock=datetime.now) for each in pair]
    for lab in found:
        write_alerts(lab, listener.url)
    return found


def has_told(lab, what):
    path = lab.folder.watch / "memory.json"
    return path.exists() and what in path.read_text(encoding="utf-8")


def test_an_alarm_that_both_see_is_sent_once_and_so_is_its_end(labs, listener):  # noqa: F811
    one, other = labs
    with Keeper(one), Keeper(other):
        underweight(one)
        wait_for(lambda: all(has_told(lab, '"told":{"underweight') for lab in labs))
        for lab in labs:
            until_all_is_sent(lab)
        standing.acknowledge(other, standing.welfare(other).alarms, "given a bottle")
        wait_for(lambda: all(has_told(lab, '"told":{}') for lab in labs))
        for lab in labs:
            until_all_is_sent(lab)
    assert [each["type"] for each in listener.got] == ["failure", "success"]


def test_a_computer_that_is_cut_off_still_sends_and_its_page_is_stale(colony, labs, listener):  # noqa: F811
    one, _ = labs
    colony.cables[one.computer].cut()
    underweight(one)
    with page_of(one) as address:
        (alert,) = wait_for(lambda: listener.saying("m1 weighed"))
        assert "out of touch with the colony" in alert["message"]
        assert "These data are stale" in requests.get(address, timeout=60).text


def test_a_top_up_and_the_boxes_of_another_computer_reach_the_page(labs):
    one, other = labs
    boxes.save(other, "far1", {"port": "nowhere"}, "default")
    with page_of(one) as address, Keeper(other):
        wait_for(lambda: "1 of 1 still due" in requests.get(address, timeout=60).text)
        top_ups.give(other, "m1", answers=YES)
        wait_for(lambda: "0 of 1 still due" in requests.get(address, timeout=60).text)
        wait_for(
            lambda: "far1" in requests.get(address, timeout=60).text.partition("Boxes on b")[2]
        )


def test_a_mouses_page_names_the_computer_on_which_it_ran(pair):
    one, other = pair
    run(one, trials=3, weight_g=23.0)
    sync(one, other)
    with page_of(other) as address:
        assert "default on a" in requests.get(f"{address}mouse?id=m1", timeout=60).text


def test_a_computer_that_goes_silent_in_mid_session_is_reported(colony, labs, listener):  # noqa: F811
    one, other = labs
    folder = other.folder.path / "out"
    claim = claims.Claim("id1", "session", "m1", True, "box1", "port", "vi", folder, other.now())
    with claims.holding(other, claim), page_of(one) as address:
        sync(other)
        wait_for(lambda: "box1" in requests.get(address, timeout=60).text)
        colony.sql("UPDATE rig_computers SET heard = heard - interval '2 minutes'")
        (alert,) = wait_for(lambda: listener.saying("silent"))
        assert alert["message"].startswith("b has gone silent while m1 ran in box1")
        assert "nothing has been heard of it" in requests.get(address, timeout=60).text
        sync(other)
        wait_for(lambda: listener.saying("No longer stands: b has gone silent"))


def test_what_is_entered_just_before_a_watch_ends_is_still_sent(labs, monkeypatch):
    one, other = labs
    monkeypatch.setattr(keeper, "EVERY_S", 3600)
    monkeypatch.setattr(keeper, "_JOIN_S", 60)
    with Keeper(one) as watch:
        wait_for(lambda: watch.view and watch.view.caught_up)
        top_ups.give(one, "m1", answers=YES)
    sync(other)
    assert standing.welfare(other).today[0].due_ul == 0
