"""Concerns, and caring for many animals at once, in a lab of 24 mice and eight boxes."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
from PyQt5.QtCore import QEvent, QObject, Qt
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QApplication

from rig.gui.base.table import Marked
from rig.lab.demo import demo_lab
from rig.lab.records import people, subjects, weights
from rig.lab.welfare import groups, standing, top_ups, water
from tests.gui import full_lab
from tests.gui.full_lab import MICE
from tests.gui.using import (
    cells,
    dialog,
    dialogs,
    enter,
    fill,
    opened,
    pick,
    press,
    reads,
    said,
    submit,
    until,
)

CAGE_2 = MICE[4:8]


@contextmanager
def morning(forgotten=(), before=lambda lab: None, **options):
    """The window, a day after each mouse was weighed and, unless `forgotten`, topped up."""
    with demo_lab() as demo:
        full_lab.stock(demo.lab, days=1)
        then = full_lab.days_ago(demo.lab, 1)
        groups.weigh_many(then, {name: full_lab.weight_g(name) for name in MICE})
        top_ups.give_many(then, [name for name in MICE if name not in forgotten])
        before(demo.lab)
        with opened(demo.lab, demo, **options) as window:
            yield window


class Actions(QObject):
    """Counts every click and key that reaches the application."""

    def __init__(self):
        super().__init__()
        self.count = 0
        self._down = False  # one press is offered to several widgets in turn

    def __enter__(self):
        QApplication.instance().installEventFilter(self)
        return self

    def __exit__(self, *_):
        QApplication.instance().removeEventFilter(self)

    def eventFilter(self, _, event):
        if event.type() in (QEvent.MouseButtonPress, QEvent.KeyPress):
            self.count += not self._down
            self._down = True
        elif event.type() in (QEvent.MouseButtonRelease, QEvent.KeyRelease):
            self._down = False
        return False


def with_bottle(lab):
    return [day.subject.id for day in water.ledger(lab) if day.status == subjects.FREE]


def choose_cage(window, cage):
    window.show_page(page := window.subjects)
    fill(page.finder.group, f"cage: {cage}")
    return page


def test_bottles_go_on_for_24_mice_in_two_actions(qtbot):
    with morning() as window:
        with Actions() as actions:
            press(window.room, "Bottles")
            submit(window, "Record")
        assert (with_bottle(window.context.lab), actions.count) == (MICE, 2)
        window.show_page(window.subjects)
        until(lambda: cells(window.subjects.table, "M101")[4:5] == ["bottle"])


@pytest.mark.parametrize(("forgotten", "count"), [((), 2), (("M108",), 3)])
def test_24_mice_are_topped_up_in_two_actions_or_three_after_a_short_day(qtbot, forgotten, count):
    with morning(forgotten) as window:
        lab = window.context.lab
        with Actions() as actions:
            press(window.room, "Top up all")
            if forgotten:
                dialog(window, day=str(lab.today()))
            submit(window, "Record")
        assert [(d.top_up_ul, d.due_ul) for d in water.ledger(lab)] == [(1000, 0)] * 24
        assert actions.count == count
        assert [each.subject for each in standing.welfare(lab).concerns] == list(forgotten)


def test_an_ordinary_morning_is_calm_and_closing_says_who_is_due(qtbot):
    with morning() as window:
        assert not window.room.standing.isVisible()
        window.show_page(page := window.subjects)
        until(lambda: len(page.table.rows) == 24)
        marked = [c for row in page.table.rows.values() for c in row if isinstance(c, Marked)]
        assert {each.tone for each in marked} == {"plain"}
        assert not window.alarms.isVisible()

        window.close()
        reads(dialog(window), "Still due water today: M101, M102")
        enter(dialog(window))
        assert window.isVisible()
        window.close()
        press(dialog(window), "Top up")
        submit(window, "Record")
        reads(page, "none")
        window.close()
        assert not window.isVisible()


def test_concerns_lead_until_a_named_person_gives_a_reason(qtbot):
    def weigh(lab):
        weights.weigh(lab, "M124", full_lab.baseline_g("M124") * 0.845)

    with morning(["M120"], weigh, named=False) as window:
        lab = window.context.lab
        assert said(window.room.standing).startswith("✕ M120 was short of water by 1.00 mL")
        window.show_page(window.subjects)
        assert list(window.subjects.table.rows)[:2] == ["M120", "M124"]
        reads(window.alarms, "An alarm stands for M120")
        press(window.alarms, "Show")

        press(window.room, "Acknowledge")
        form = dialog(window)
        press(form, "Acknowledge")
        until(lambda: len(dialogs(window)) == 2)
        press(dialog(window), "Ben")
        press(form, "Acknowledge")
        until(lambda: "reason" in said(form.concerns))
        assert standing.welfare(lab).concerns[0].subject == "M120"
        submit(window, "Acknowledge", reason="it looks well, and had 2 mL")
        until(lambda: "M120" not in said(window.room.standing))
        window.show_page(window.subjects)
        pick(window.subjects.table, "M120")
        reads(window.subjects.record, "it looks well, and had 2 mL")
        assert " | Ben | " in said(window.subjects.record)


def test_a_newcomer_is_added_to_the_people_and_signs_what_follows(qtbot):
    with morning(named=False) as window:
        window.user.ask()
        fill(dialog(window).name, "Chloe")
        submit(window, "Add")
        press(window.room, "Top up all")
        submit(window, "Record")
        lab = window.context.lab
        assert people.everyone(lab) == ["Ada", "Ben", "Chloe"]
        assert water.day_of(lab, "M101").watered_by == ("Chloe",)


def test_water_that_was_given_yesterday_is_entered_and_marked_as_late(qtbot):
    with morning(["M108"]) as window:
        lab = window.context.lab
        press(window.room, "Enter water")
        form = dialog(window)
        press(form, "Record")
        reads(form, "choose the day that this water is for")
        submit(window, "Record", day=str(lab.today() - timedelta(1)))
        until(lambda: not window.room.standing.isVisible())
        assert water.day_of(lab, "M108").due_ul == 1000
        window.show_page(window.subjects)
        pick(window.subjects.table, "M108")
        reads(window.subjects.record, "late")


def test_a_cage_is_weighed_and_given_gel(qtbot):
    with morning() as window:
        lab, page = window.context.lab, choose_cage(window, "C2")
        press(page, "Weigh")
        form = dialog(window)
        assert list(form.weights) == CAGE_2
        for name in CAGE_2:
            QTest.keyClicks(form.focusWidget(), str(full_lab.weight_g(name, 5)).replace(".", ","))
            enter(form.focusWidget())
        until(lambda: not dialogs(window))
        press(page, "Top up")
        submit(window, "Record", volume="2", form="gel")
        had = {d.subject.id: (d.weight.grams, d.top_up_ul) for d in water.ledger(lab) if d.weights}
        assert had == {name: (full_lab.weight_g(name, 5), 1800) for name in CAGE_2}
        assert len(water.not_watered(lab)) == 20


def test_bottles_of_mice_picked_by_hand_came_off_yesterday_at_a_stated_time(qtbot):
    def bottles_on(lab):
        groups.set_bottles(full_lab.days_ago(lab, 1), MICE, on=True)

    with morning(before=bottles_on) as window:
        lab = window.context.lab
        window.show_page(page := window.subjects)
        pick(page.table, "M102")
        pick(page.table, "M111", Qt.ControlModifier)
        press(page, "Bottles")
        yesterday = lab.today() - timedelta(1)
        submit(window, "Record", day=str(yesterday), time="23:59:59")
        assert set(MICE) - set(with_bottle(lab)) == {"M102", "M111"}
        last = subjects.statuses(lab, "M111")[-1]
        assert (last.day, f"{last.at:%H:%M}", last.late) == (yesterday, "23:59", True)


def test_planned_water_counts_once_it_is_confirmed_and_the_list_is_printed(
    qtbot, tmp_path, pages_opened
):
    with morning() as window:
        lab, today = window.context.lab, str(window.context.lab.today())
        press(choose_cage(window, "C2"), "Weekend")
        weekend = dialog(window)
        press(weekend, "Plan")
        press(dialog(window, first=today, last="tomorrow", volume="1.2"), "Plan")
        reads(weekend, "Planned 8 top-ups")
        assert len(water.not_watered(lab)) == 24

        press(weekend, "List to print")
        press(dialog(window, first=today, last=today, file=str(tmp_path / "list.html")), "Save")
        (page,) = until(lambda: pages_opened)
        assert all(text in page.read_text(encoding="utf-8") for text in ("M124", "C6", "1.2"))

        pick(weekend.table, str(lab.today() + timedelta(1)))
        assert not weekend.confirm.isEnabled()
        pick(weekend.table, today)
        press(weekend, "It was given")
        reads(weekend, "Confirmed 4 top-ups")
        given = {d.subject.id: d.top_up_ul for d in water.ledger(lab) if d.top_up_ul}
        assert given == dict.fromkeys(CAGE_2, 1200)


def test_a_cage_has_its_own_limits_for_a_while(qtbot):
    with morning() as window:
        page = choose_cage(window, "C2")
        press(page, "Limits")
        submit(window, "Set", daily_minimum="1.5 mL", reason="after surgery")
        until(lambda: cells(page.table, "M105")[4] == "1.50 mL")
        assert water.day_of(window.context.lab, "M104").due_ul == 1000
        press(page, "Limits")
        submit(window, "End their own limits")
        until(lambda: cells(page.table, "M105")[4] == "1.00 mL")


def test_the_colonys_columns_are_shown_searched_and_sorted(qtbot):
    with morning() as window:
        window.show_page(page := window.subjects)
        assert cells(page.table, "M103")[6:] == ["C1", "LR", "Cre+", "A"]
        fill(page.finder.search, "WT c2")
        assert list(page.table.rows) == ["M107"]
        fill(page.finder.search, "")
        header = page.table.horizontalHeader()
        cage = header.rect().center()
        cage.setX(header.sectionViewportPosition(6) + 20)
        for first in ("C1", "C6"):
            QTest.mouseClick(header.viewport(), Qt.LeftButton, pos=cage)
            assert cells(page.table, next(iter(page.table.rows)))[6] == first
        assert not page.table.horizontalScrollBar().isVisible()


@pytest.mark.slow
def test_eight_boxes_fit_and_enter_after_a_weight_starts_nothing(qtbot):
    with morning() as window:
        lab = window.context.lab
        press(window.room, "Start all")
        round_ = dialog(window)
        seats = list(round_.seats.values())
        for seat, name in zip(seats, MICE, strict=False):
            fill(seat.mouse, name)
        seats[0].weight.setFocus()
        for name in MICE[:8]:
            QTest.keyClicks(round_.focusWidget(), str(full_lab.weight_g(name)))
            enter(round_.focusWidget())
        reads(seats[-1], "now:")
        assert "ear mark LL" in said(seats[-1])
        assert round_.height() <= 700
        assert all(seat.visibleRegion().boundingRect() == seat.rect() for seat in seats)
        assert not any(seat.begun or seat.draft.starting for seat in seats)

        press(round_, "Close")
        until(lambda: len(dialogs(window)) == 2)
        submit(window, "Keep")
        weighed = {d.subject.id: d.weight.grams for d in water.ledger(lab) if d.weights}
        assert weighed == {name: full_lab.weight_g(name) for name in MICE[:8]}
