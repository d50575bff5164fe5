"""Labs that live through a month of muddle, and a judge of what each animal really had.

The judge knows nothing of Rig. `python -m tests.lab.welfare.muddle 200` runs that many labs.
"""

import json
import random
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from unittest import mock
from zoneinfo import ZoneInfo

from rig.lab import running
from rig.lab.concerns import YES, Unsettled
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.records import claims, stages, subjects, weights
from rig.lab.storage import facts
from rig.lab.upkeep import clock, repair
from rig.lab.upkeep.once import only_once
from rig.lab.welfare import groups, standing, top_ups, water

ZONE = ZoneInfo("Europe/Berlin")
FIRST_DAYS = (date(2027, 3, 12), date(2027, 10, 15))  # the clocks change 16 days later
DAYS, NEED_UL, LIMIT_G = 30, 1000, 20.0
# Each stage: its protocol, and the trials that it takes to leave it.
STAGES = {"first": ("free_water", 12), "second": ("follow_light", 30), "last": ("vi", None)}
CURRICULUM = "format: 1\nstages:\n" + "".join(
    f"  {name}: {{protocol: {protocol}{f', move_on: {{trials: {n}}}' if n else ''}}}\n"
    for name, (protocol, n) in STAGES.items()
)


class Animal:
    """The judge: what one mouse really had, and which of that nobody has told Rig yet."""

    def __init__(self):
        self.water_ul, self.untold_ul = Counter(), Counter()
        self.bottle_days, self.seen_to = set(), set()
        self.has_bottle = False
        self.weights = []  # (day, grams), in the order in which Rig was told
        self.stage, self.trials = "first", 0

    def work(self, protocol, trials):
        own, needed = STAGES[self.stage]
        self.trials += trials * (protocol == own)
        if needed and self.trials >= needed:
            self.stage, self.trials = list(STAGES)[list(STAGES).index(self.stage) + 1], 0

    def short_days(self, days):
        """Water that Rig has not been told of must count as not given."""
        had = {day: self.water_ul[day] - self.untold_ul[day] for day in days}
        return {day for day in days if had[day] < NEED_UL} - self.bottle_days - self.seen_to

    def is_underweight(self, today):
        if not self.weights:
            return False
        last_day = max(day for day, _ in self.weights)
        last_told = max(n for n, (day, _) in enumerate(self.weights) if day == last_day)
        still = any(day == last_day and grams < LIMIT_G for day, grams in self.weights)
        return any(
            grams < LIMIT_G
            and (day, grams) not in self.seen_to
            and (day == last_day or (today - day).days <= 14)
            and (still or n > last_told)
            for n, (day, grams) in enumerate(self.weights)
        )


class Killed(BaseException):
    pass


def make_journals(folder):
    """The records of real, short sessions of each protocol."""
    lab, found = Lab.at(folder), defaultdict(list)
    subjects.add(lab, subjects.Subject("x", virtual=True))
    for protocol, _ in STAGES.values():
        for trials in (4, 7):
            limit = {"stop.trials": str(trials)}
            request = Request("x", protocol=protocol, overrides=limit, mouse="dt", seed=trials)
            lines = (running.start(lab, request, YES).folder / "journal.jsonl").read_bytes()
            records = [json.loads(line) for line in lines.splitlines()]
            drops = [(r["t"], r["volume_ul"]) for r in records if r["type"] == "water"]
            found[protocol].append((records[0], lines.partition(b"\n")[2], trials, drops))
    return found


class Month:
    """One lab's people, who do the wrong thing often and put it right when they notice."""

    def __init__(self, folder, journals, seed):
        self.dice, self.journals, self.folder = random.Random(seed), journals, folder
        self.first = self.day = FIRST_DAYS[seed % 2]
        self.clock_error, self.later, self.happened = timedelta(0), [], Counter()
        self.at(7)
        self.lab = Lab.at(folder / "lab", "AB", lambda: self.shown(self.now))
        self.lab.create()
        self.lab.folder.curriculum.write_text(CURRICULUM, encoding="utf-8")
        self.mice = {name: Animal() for name in ("m1", "m2")}
        for name in self.mice:
            subjects.add(self.lab, subjects.Subject(name, baseline_g=25.0, virtual=True))

    def shown(self, moment):
        return (moment + self.clock_error).astimezone(ZONE)

    def at(self, hour, minute=0, second=0):
        self.now = datetime.combine(self.day, time(hour, minute, second), ZONE).astimezone(UTC)

    def chance(self, what, probability):
        happens = self.dice.random() < probability
        self.happened[what] += happens
        return happens

    def command(self, action):
        """Do it as the command line would. It may be killed at any write, and is then repeated."""
        words = [str(self.dice.random())]

        def attempt(killed_at_the_end=False):
            with only_once(self.lab, words) as do:
                do(lambda: [str(action())[:9]])
                if killed_at_the_end:
                    raise Killed

        if self.chance("kills", 0.15):
            with suppress(Killed), dying_at(self.dice.randrange(4)):
                attempt(killed_at_the_end=True)
        attempt()

    def live(self):
        for number in range(DAYS):
            self.day = self.first + timedelta(number)
            self.at(7, 30)
            self.put_the_clock_right()
            self.enter_what_was_left()
            self.judge()
            self.acknowledge()
            if 1 < number < DAYS - 1 and self.chance("wrong clocks", 0.04):
                self.clock_error = timedelta(self.dice.choice((-400, -3, 3, 30)))
            self.work_a_day()
        self.day += timedelta(1)
        self.at(7, 30)
        self.judge()
        self.judge_the_ledger()
        self.judge_in_another_order()
        return self.happened

    def work_a_day(self):
        is_sound = not self.clock_error
        self.at(9)
        for name, mouse in self.mice.items():
            if mouse.has_bottle:
                mouse.bottle_days.add(self.day)
            for _ in range(self.dice.choice((0, 1, 1, 1, 2))):
                self.weigh(name, is_sound)
        working = [name for name, mouse in self.mice.items() if not mouse.has_bottle]
        self.at(10)
        if is_sound and len(working) == 2 and self.chance("swaps", 0.1):
            self.run("m1", really="m2")
            self.at(10, 5)
            self.run("m2", really="m1")
            self.at(12)
            self.command(lambda: repair.swap(self.lab, "m1", "m2", "cards swapped"))
            repair.finish_swap(self.lab, "m1", "m2")
            working = []
        at_night = [name for name in working if is_sound and self.chance("midnights", 0.08)]
        for name in working:
            if name not in at_night and self.dice.random() < 0.6:
                self.run(name, really=name)
        self.at(16)
        for name, mouse in self.mice.items():
            if not mouse.has_bottle:
                self.top_up(name, is_sound)
            if is_sound and self.chance("bottles", 0.5 if mouse.has_bottle else 0.08):
                self.change_bottle(name)
        self.at(23, 59, 54)
        for name in at_night:
            if not self.mice[name].has_bottle:
                self.run(name, really=name)

    def weigh(self, name, may_wait):
        self.now += timedelta(minutes=1)
        low = self.chance("low weights", 0.05)
        grams = round(self.dice.uniform(19, 19.99) if low else self.dice.uniform(20, 24), 4)
        day = self.day

        def enter(when=None):
            self.command(lambda: weights.weigh(self.lab, name, grams, when, YES))
            self.mice[name].weights.append((day, grams))

        if may_wait and self.chance("late entries", 0.1):
            self.later.append(lambda: enter(day))
        else:
            enter()

    def run(self, name, really):
        """Leave a journal and a claim, as a session's process does that dies at its very end."""
        stage = stages.current(self.lab, name).stage
        protocol = STAGES[stage][0]
        header, rest, trials, drops = self.dice.choice(self.journals[protocol])
        session, started = f"{self.dice.getrandbits(64):016x}", self.lab.now()
        notes = {**header["notes"], "lab": {**header["notes"]["lab"], "stage": stage}}
        own = {"id": session, "subject": name, "started": started.isoformat(), "notes": notes}
        folder = self.lab.folder.sessions / name / session
        folder.mkdir(parents=True)
        (folder / "journal.jsonl").write_bytes(json.dumps(header | own).encode() + b"\n" + rest)
        claim = claims.Claim(session, "session", name, True, name, None, protocol, folder, started)
        self.lab.folder.running.mkdir(exist_ok=True)
        claims._write(self.lab, claim)
        with mock.patch("rig.journal.tables.write_tables"):  # they take most of the time
            if self.chance("kills", 0.15):
                with suppress(Killed), dying_at(self.dice.randrange(2)):
                    claims.book_dead_sessions(self.lab)
            claims.book_dead_sessions(self.lab)
        mouse = self.mice[really]
        mouse.work(protocol, trials)
        for time_s, volume_ul in drops:
            day = (self.now + timedelta(seconds=time_s)).astimezone(ZONE).date()
            mouse.water_ul[day] += volume_ul

    def top_up(self, name, may_wait):
        mouse, day = self.mice[name], self.day
        if self.chance("forgotten", 0.08):
            return
        # Half, or so near the need that a single drop on the wrong day or mouse would show.
        volume_ul = NEED_UL - mouse.water_ul[day] - self.dice.choice((0,) * 12 + (1, 500))
        mouse.water_ul[day] += volume_ul
        mouse.untold_ul[day] += volume_ul

        def enter(when):
            self.command(lambda: top_ups.give(self.lab, name, volume_ul, when, YES))
            mouse.untold_ul[day] -= volume_ul
            if self.chance("doubled entries", 0.1):
                with suppress(Unsettled):  # asked, they remember
                    top_ups.give(replace(self.lab, user="CD"), name, volume_ul, when)

        if may_wait and self.chance("late entries", 0.1):
            self.later.append(lambda: enter(day))
        else:
            enter(self.lab.today())

    def change_bottle(self, name):
        mouse, when = self.mice[name], self.lab.now()
        mouse.has_bottle = on = not mouse.has_bottle
        mouse.bottle_days.add(self.day)
        for _ in range(1 + self.chance("repeats", 0.2)):
            self.command(lambda: groups.set_bottles(self.lab, [name], on=on, when=when))

    def put_the_clock_right(self):
        if error := self.clock_error:
            self.clock_error = timedelta(0)
            entered_any = clock.misdated(self.lab, ahead=error > timedelta(0))
            alarms = {each.kind for each in standing.welfare(self.lab).alarms}
            assert not entered_any or alarms & {"clock", "misdated"}
            self.command(lambda: clock.correct(self.lab, error, "it was wrong"))

    def enter_what_was_left(self):
        self.dice.shuffle(self.later)
        while self.later and self.dice.random() < 0.6:
            self.later.pop()()

    def acknowledge(self):
        for concern in standing.welfare(self.lab).alarms if self.dice.random() < 0.2 else ():
            mouse = self.mice[concern.subject]
            if concern.kind == "underweight":
                mouse.seen_to |= set(mouse.weights)
                own = standing.welfare(self.lab, [concern.subject]).concerns
                read = [each for each in own if each.kind.endswith("underweight")]
            elif not any(mouse.untold_ul.values()):
                mouse.seen_to |= mouse.short_days(self.past_days())
                read = [concern]
            else:
                continue
            self.happened["acknowledgements"] += 1
            self.command(lambda read=read: standing.acknowledge(self.lab, read, "seen to"))

    def past_days(self):
        days = (self.day - timedelta(n) for n in range(1, 15))
        return [day for day in days if day >= self.first]

    def judge(self, lab=None):
        found = standing.welfare(lab or self.lab)
        alarms = {(each.subject, each.kind): found.causes.get(each) for each in found.alarms}
        for name, mouse in self.mice.items():
            short = mouse.short_days(self.past_days())
            raised = alarms.pop((name, "short_of_water"), [])
            assert {date.fromisoformat(each[:10]) for each in raised} == short, (
                name,
                raised,
                short,
            )
            underweight = bool(alarms.pop((name, "underweight"), None))
            assert underweight == mouse.is_underweight(self.day), (name, self.day)
            assert stages.current(lab or self.lab, name).stage == mouse.stage, (name, self.day)
            self.happened["mornings with a shortfall"] += bool(short)
            self.happened["mornings with a low weight"] += underweight
            self.happened["mornings with no alarm"] += not (short or underweight)
        assert not alarms, (alarms, self.day)

    def judge_the_ledger(self):
        """Alarms alone would miss water that counts twice on a day that had enough anyway."""
        for name, mouse in self.mice.items():
            days = water.ledger(self.lab, self.first, self.day, [name])
            told_ul = mouse.water_ul - mouse.untold_ul
            assert {each.day: each.total_ul for each in days if each.total_ul} == told_ul, name
            weighed = [(each.day, weight.grams) for each in days for weight in each.weights]
            assert sorted(weighed) == sorted(mouse.weights), name

    def judge_in_another_order(self):
        """Another computer gets the same facts shuffled, but none of the stage rules' verdicts."""
        with self.lab.reading() as db:
            rows = [row for _, row in facts.after(db) if row.kind != "stage" or row.topic]
        self.dice.shuffle(rows)
        other = Lab.at(self.folder / "other", "CD", self.lab.clock)
        with other.writing() as db:
            other.folder.curriculum.write_text(CURRICULUM, encoding="utf-8")
            assert facts.take_in(db, rows + rows[:9]) == len(rows)
            for name in self.mice:
                stages.rejudge(other, name)
        self.judge(other)
        assert water.ledger(other, self.first, self.day) == water.ledger(
            self.lab, self.first, self.day
        )


@contextmanager
def dying_at(write):
    """The process dies just after it has stored that many facts."""
    take_in, writes = facts.take_in, iter(range(write + 1))

    def store_and_perhaps_die(db, rows):
        take_in(db, rows)
        if next(writes) == write:
            raise Killed

    with mock.patch.object(facts, "take_in", store_and_perhaps_die):
        yield


if __name__ == "__main__":
    total, failed = Counter(), []
    with tempfile.TemporaryDirectory() as source:
        journals = make_journals(Path(source))
    for seed in range(*map(int, sys.argv[1:])):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                total += Month(Path(scratch), journals, seed).live()
            except AssertionError as error:
                failed.append(seed)
                print(f"seed {seed}:", flush=True)
                traceback.print_exception(error, limit=-1)
    print(f"Up to seed {seed}, {len(failed)} failed: {dict(total)}")
    sys.exit(bool(failed))
