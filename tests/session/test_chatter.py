"""A loose wire ends a session and earns nothing; no animal is taken for one."""

import random

import pytest

from rig import shipped
from rig.journal.chatter import ChatterWatch
from rig.lab.records import history
from tests.session.running import ALWAYS_BAITED, Run, chatter, edges, poke, vi_trial


def judged(run):
    """(the water that does not count, the trials that do)"""
    watch = history.read(run.folder)[1].watch
    doubtful_ul = round(sum(each.volume_ul for each in watch.doubtful), 3)
    return doubtful_ul, run.info["trials"] - len(watch.discounted_trials())


def loose_wire(port, mean_s, burst_s=1e9, rest_s=0.0):
    def behave(senses):
        draws, level = random.Random(1), 0
        while True:
            left_s = burst_s
            while left_s > 0 or level:
                left_s -= (held_s := draws.expovariate(1 / mean_s) + 0.0002)
                yield held_s, False
                senses.touch(port, level := 1 - level)
            yield rest_s, False

    return behave


@pytest.mark.parametrize(
    "wire",
    [
        pytest.param(chatter("left", 0.03), id="33 Hz"),
        pytest.param(chatter("right", 0.05), id="20 Hz"),
        pytest.param(chatter("center", 0.004), id="250 Hz"),
        pytest.param(chatter("left", 0.1), id="as slow as licking, for ever"),
        pytest.param(loose_wire("left", 0.006), id="at random"),
        pytest.param(loose_wire("left", 0.004, 0.4, 1.5), id="in bursts"),
    ],
)
def test_a_loose_wire_is_a_fault_and_earns_nothing(wire, tmp_path):
    run = Run(tmp_path, "free_water", wire, settings={"max_trials": "900"}).go()
    assert run.info["end_reason"] == "fault"
    assert "keeps chattering" in run.info["end_message"]
    assert judged(run) == (run.info["water_ul"], 0)
    assert run.info["water_ul"] > 0


def test_trials_too_fast_for_an_animal_count_for_nothing(tmp_path):
    settings = {"drink_time": "0 s", "max_trials": "500"}
    run = Run(tmp_path, "free_water", chatter("left", 0.07), settings=settings).go()
    assert judged(run) == (run.info["water_ul"], 0)


def test_what_the_animal_did_before_the_wire_came_loose_still_counts(tmp_path):
    pokes = [edge for second in (1, 3, 5) for edge in poke(second, "left", 0.6)]
    run = Run(tmp_path, "free_water", chatter("right", 0.01, [*pokes, (8, "left", 0)])).go()
    assert run.info["end_reason"] == "fault"
    assert judged(run) == (run.info["water_ul"] - 6, 3)


@pytest.mark.parametrize("rate_hz", [6, 10, 14])
@pytest.mark.parametrize("contact", [0.2, 0.35, 0.5, 0.8])
@pytest.mark.parametrize("bounces", [0, 3])
def test_a_long_bout_of_licking_is_not_chatter_even_if_the_contact_bounces(
    rate_hz, contact, bounces
):
    watch, draws = ChatterWatch(), random.Random(2)
    for lick in range(120 * rate_hz):
        start_s = (lick + draws.uniform(0, 0.1)) / rate_hz
        for at_s, verbs in ((start_s, ("in", "out")), (start_s + contact / rate_hz, ("out", "in"))):
            for edge in range(2 * bounces + 1):
                assert not watch.add(f"center.{verbs[edge % 2]}", at_s + edge * 0.0004)
    assert not watch.spells


@pytest.mark.parametrize("mouse", sorted(each.stem for each in shipped.CONFIGS.glob("mice/*.yaml")))
def test_no_shipped_animal_is_taken_for_chatter(mouse, tmp_path):
    for protocol in ["pole_localization"] if mouse == "rat" else ["free_water", "vi", "go_no_go"]:
        run = Run(tmp_path / protocol, protocol, mouse, settings={"stop.trials": "40"}).go()
        assert "chatter" not in run.info["end_message"]
        assert not chatter_spells(run)


def test_all_that_a_working_mouse_earns_counts(tmp_path):
    run = Run(tmp_path, settings={"stop.trials": "80"}).go()
    assert judged(run) == (0, 80)


def test_water_by_the_clock_into_an_empty_box_does_not_count(tmp_path):
    run = Run(tmp_path, "pavlovian", None, settings={"stop.trials": "12"}).go()
    assert run.info["water_ul"] > 0
    assert judged(run) == (run.info["water_ul"], 0)


@pytest.mark.parametrize(("visits", "doubtful_ul"), [([], 2), (poke(8, "left", 1), 0)])
def test_a_free_drop_counts_once_the_animal_comes_for_it(visits, doubtful_ul, tmp_path):
    animal = edges(*vi_trial(1), *visits)
    run = Run(tmp_path, animal=animal, settings=ALWAYS_BAITED).tell(5, "drop").tell(12, "stop").go()
    assert (run.info["water_ul"], judged(run)) == (4, (doubtful_ul, 1))


def test_a_spout_needs_no_beam_of_its_own(tmp_path):
    protocol = tmp_path / "p.yaml"
    protocol.write_text(
        "format: 1\nstop: {trials: 2}\nstates:\n  wait: {on: {outside.rise: paid}}\n"
        "  paid: {record: {rewarded: true}, water: {port: left, volume: 3 uL}, then: rest}\n"
        "  rest: {after: {1 s: end}}"
    )
    animal = edges(*poke(1, "outside"), *poke(4, "outside"))
    run = Run(tmp_path / "out", protocol, animal, box="pole_arena").go()
    assert (run.info["water_ul"], judged(run)) == (6, (0, 2))


def chatter_spells(run):
    watch = ChatterWatch()
    for event, time_s in zip(run.events.event, run.events.time_s, strict=True):
        watch.add(event, time_s)
    return watch.spells
