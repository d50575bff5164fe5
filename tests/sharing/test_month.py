"""Three labs through seeded days of all that can go wrong. RIG_SEEDS sets how many months."""

import multiprocessing
import os
import random
import signal
import sqlite3
from collections import Counter
from datetime import timedelta
from itertools import count

import pytest

from rig.lab.concerns import YES
from rig.lab.records import history, stages, subjects, weights
from rig.lab.sharing import transfer
from rig.lab.sharing.exchange import exchange
from rig.lab.storage import facts
from rig.lab.welfare import standing, top_ups, water
from tests.lab.bench import MONDAY, add_mouse, calibrate, rewrite, run

pytest.importorskip("psycopg")
from tests.sharing.colony import rows_of, settle

MICE = ("m1", "m2", "m3")
STAGES = ("free_water", "follow_light", "vi")


class Shifted:
    """A computer's clock, which is wrong by some time."""

    def __init__(self, true, **error):
        self._true, self._error = true, timedelta(**error)

    def __call__(self):
        return self._true() + self._error

    def pass_time(self, **span):
        self._true.pass_time(**span)


def die_in_an_exchange(lab, steps):
    """Be killed just before some statement of either database, which may be a commit."""
    import psycopg

    left = count(steps, -1)

    def step(*_):
        if not next(left):
            os.kill(os.getpid(), signal.SIGKILL)

    def connect(*words, **options):
        db = real_connect(*words, **options)
        db.set_trace_callback(lambda sql: sql.startswith(("INSERT", "COMMIT")) and step())
        return db

    real_connect, sqlite3.connect = sqlite3.connect, connect
    real_execute = psycopg.Connection.execute
    psycopg.Connection.execute = lambda *words: step() or real_execute(*words)
    exchange(lab)


class Month:
    """It keeps its own account of what people did, to hold the labs' against."""

    def __init__(self, colony, seed):
        self.colony, self.draw = colony, random.Random(seed)
        colony.clock.time = MONDAY
        errors = {"a": 0, "b": 60, "c": -60}
        self.labs = [colony.lab(n, Shifted(colony.clock, minutes=m)) for n, m in errors.items()]
        rewrite(self.labs[0].folder.curriculum, "trials: 100 ", "trials: 30 ")
        rewrite(self.labs[0].folder.curriculum, "80 %, window: 100", "45 %, window: 30")
        for lab, name in zip(self.labs, MICE, strict=True):
            calibrate(lab)
            add_mouse(lab, name)
            colony.join(lab)
        settle(*self.labs)
        self.cut_days = dict.fromkeys(errors, 0)
        self.water_ul, self.sessions, self.weighed = Counter(), set(), Counter()
        self.ever_seen, self.kills = {}, 0

    def live(self, days):
        for day in range(days):
            self.colony.clock.time = MONDAY + timedelta(day)
            self.cut_and_mend()
            if day == days // 4:
                dump = self.colony.server.dump(self.colony.database)
            if day == days * 2 // 3:
                self.colony.server.restore(self.colony.database, dump)
            for name in MICE:
                self.care_for(name)
            for lab in self.labs:
                self.ever_seen |= rows_of(lab)
        for cable in self.colony.cables.values():
            cable.mend()
        settle(*self.labs)

    def cut_and_mend(self):
        for name, days in self.cut_days.items():
            self.cut_days[name] = days - 1 if days else self.draw.choice((0, 0, 0, 0, 2, 4))
            cable = self.colony.cables[name]
            cable.cut() if self.cut_days[name] else cable.mend()

    def care_for(self, name):
        draw, lab = self.draw, self.draw.choice(self.labs)
        self.try_to_exchange(lab)
        weights.weigh(lab, name, round(draw.uniform(22, 24), 1), None, YES)
        self.weighed[name] += 1
        if draw.random() < 0.6:
            summary = run(lab, name, trials=12, seed=draw.randrange(1000)).summary
            self.sessions.add(summary.header.id)
            self.water_ul[name] += summary.water_ul
        for helper in draw.sample(self.labs, draw.choice((1, 1, 2))):
            self.water_ul[name] += top_ups.give(
                helper, name, draw.randrange(1, 9) * 100.0, None, YES
            )
            if draw.random() < 0.1:
                stages.move(helper, name, draw.choice(STAGES), "by eye")
            if draw.random() < 0.2:
                own = [e for e in standing.welfare(helper).causes if e.subject == name]
                standing.acknowledge(helper, own[:1], "seen")
        self.try_to_exchange(lab)

    def try_to_exchange(self, lab):
        if self.cut_days[lab.computer] or self.draw.random() < 0.7:
            exchange(lab)
            return
        order = (lab, self.draw.randrange(5, 60))
        child = multiprocessing.get_context("fork").Process(target=die_in_an_exchange, args=order)
        child.start()
        child.join()
        self.kills += child.exitcode == -signal.SIGKILL


def outlook(lab, last):
    """All that a person would be told."""
    days = water.ledger(lab, MONDAY.date(), last)
    found = standing.welfare(lab).concerns
    return {
        "subjects": subjects.everyone(lab),
        "water": [(e.subject.id, e.day, e.total_ul, e.due_ul, e.weight.grams) for e in days],
        "stages": [stages.current(lab, name).stage for name in MICE],
        "sessions": [(each.id, each.subject, each.trials) for each in history.sessions(lab)],
        "concerns": [(e.kind, e.fact) for e in found if e.subject],
    }


SLOW = pytest.mark.slow
MONTHS = [pytest.param(30, seed, marks=SLOW) for seed in range(int(os.environ.get("RIG_SEEDS", 1)))]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("days", "seed"), [(4, 100), *MONTHS])
def test_three_labs_agree_with_each_other_and_with_one_computer(colony, monkeypatch, days, seed):
    monkeypatch.setattr(transfer, "BATCH", 25)
    month = Month(colony, seed)
    month.live(days)
    assert month.kills
    everything = rows_of(month.labs[0])
    assert month.ever_seen.items() <= everything.items()
    assert sorted(each for (each,) in colony.sql("SELECT id FROM rig_facts")) == sorted(everything)

    # One computer, given what people and sessions reported in any order, judges the stages itself.
    alone = colony.lab("alone")
    alone.folder.curriculum.write_bytes(month.labs[0].folder.curriculum.read_bytes())
    given = [row for row in everything.values() if row.kind != "stage" or row.topic]
    with alone.writing() as db:
        facts.take_in(db, month.draw.sample(given, len(given)), received=True)
    colony.clock.pass_time(hours=3)
    for name in MICE:
        stages.rejudge(alone, name)
    last = MONDAY.date() + timedelta(days - 1)
    expected = outlook(alone, last)
    for lab in month.labs:
        assert rows_of(lab) == everything
        assert outlook(lab, last) == expected
    assert sorted(each[0] for each in expected["sessions"]) == sorted(month.sessions)
    for name in MICE:
        own = water.ledger(alone, MONDAY.date(), last, [name])
        given_ul = sum(each.earned_ul + each.free_ul + each.top_up_ul for each in own)
        assert given_ul == pytest.approx(month.water_ul[name])
        assert sum(len(each.weights) for each in own) == month.weighed[name]
