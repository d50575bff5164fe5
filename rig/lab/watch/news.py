"""What is to be said: each alarm as it begins, lasts and ends, and a summary of the day.

Nothing here reads a clock, a file or the network.
"""

import secrets
from collections.abc import Iterator
from datetime import datetime, timedelta

from rig.lab.concerns import Concern
from rig.lab.records.subjects import RESTRICTED
from rig.lab.watch.courier import Letter, Tone
from rig.lab.watch.memory import Memory, News, Occasion, Told
from rig.lab.watch.view import LabView
from rig.lab.welfare.deadline import STILL_DUE, due_in_words
from rig.text import one_line
from rig.units import counted

# An alarm is over once it has stayed away for this long, so that one that flickers is told once.
_STAYS_AWAY = timedelta(seconds=3)
_BEAM_STAYS_AWAY = timedelta(seconds=60)
_OF_ANOTHER_COMPUTER = "computer_silent"
_OUT_OF_TOUCH = " (by this computer's records; it is out of touch with the colony)"
_MOST_KEYS = 2000
_LETTER_CHARACTERS = 3000
_MOST_IN_SUMMARY = 15
_HEADINGS: dict[Occasion, tuple[str, Tone]] = {
    "begun": ("ALARM", "failure"),
    "again": ("STILL AN ALARM", "failure"),
    "over": ("over or acknowledged", "success"),
    "summary": ("the day's summary", "info"),
}


def take_in(memory: Memory, view: LabView) -> list[News]:
    """Bring the memory up to this view, and return what has become due."""
    alarms = _alarms(view)
    news = list(_of_those_that_stand(memory, alarms, view))
    news += _of_those_that_are_gone(memory, alarms, view)
    news += _summary_if_due(memory, view)
    return news


def letters(news: list[News], computer: str) -> Iterator[tuple[Letter, list[News]]]:
    """What comes at once goes in one letter, or a few if it is long. Yields each with its news."""
    for occasion, (heading, tone) in _HEADINGS.items():
        batches: list[list[News]] = []
        for item in (each for each in news if each.occasion == occasion):
            if not batches or sum(len(each.text) for each in batches[-1]) > _LETTER_CHARACTERS:
                batches.append([])
            batches[-1].append(item)
        for batch in batches:
            # A letter can be held up for hours, so it says when it was written.
            lines = [*(each.text for each in batch), f"As of {batch[0].at:%a %d %b, %H:%M}."]
            title = f"Rig on {computer}: {heading}"
            yield Letter(secrets.token_hex(8), title, "\n".join(lines), tone), batch


def worded(concern: Concern) -> str:
    """A concern in one line that can stand alone."""
    if not concern.box or concern.kind == _OF_ANOTHER_COMPUTER:
        return one_line(concern.fact)
    subject = f" ({concern.subject})" if concern.subject else ""
    return one_line(f"{concern.box}{subject}: {concern.fact}")


def _alarms(view: LabView) -> dict[str, Told]:
    """The alarms that stand, by a key that lasts while their words and figures change."""
    sessions = {
        concern: box.place.claim.id
        for box in view.boxes
        for concern in box.concerns
        if box.place.claim
    }
    found: dict[str, Told] = {}
    for concern in (each for each in view.concerns if each.level == "alarm"):
        session, since = sessions.get(concern, ""), concern.since or view.at
        colony_wide = not session and _every_computer_sees(concern)
        if colony_wide and (view.blind or not view.caught_up):
            continue  # it rests on records that are out of date
        key = f"{concern.kind}|{session or concern.subject or ''}"
        if concern.kind == STILL_DUE:
            key += str(since.date())
        if key in found:
            found[key].text += f"\n{worded(concern)}"
            continue
        colony_key = f"{key}|{since.timestamp():.0f}" if colony_wide else ""
        text = worded(concern) + (_OUT_OF_TOUCH if colony_wide and view.apart else "")
        found[key] = Told(concern.kind, text, session, colony_key, since, view.at)
    return found


def _every_computer_sees(concern: Concern) -> bool:
    """Those about animals, but not those about one computer's link to the colony."""
    about_animals = bool(concern.subject) or concern.kind == STILL_DUE
    return about_animals and not concern.kind.startswith("colony_")


def _of_those_that_stand(memory: Memory, alarms: dict[str, Told], view: LabView) -> Iterator[News]:
    now, every_s = view.at, view.settings.remind_every
    for key, alarm in alarms.items():
        if not (known := memory.told.get(key)):
            if alarm.colony_key:
                alarm.colony_key += f"|{_count_beginning(memory, alarm.colony_key)}"
            memory.told[key] = alarm
            yield _about(alarm, "begun", alarm.text, now)
            continue
        known.gone = None
        known.text = alarm.text
        if abs((now - known.told).total_seconds()) >= every_s:
            known.told = now
            text = f"{known.text} (since {known.since.astimezone(now.tzinfo):%a %H:%M})"
            # Computers remind at different moments, so a colony gets one for each span of time.
            yield _about(known, "again", text, now, f"{now.timestamp() // every_s:.0f}")


def _of_those_that_are_gone(
    memory: Memory, alarms: dict[str, Told], view: LabView
) -> Iterator[News]:
    if view.blind or not view.caught_up:
        return
    now, in_trouble = view.at, {each.session for each in alarms.values() if each.session}
    for key, known in list(memory.told.items()):
        if key in alarms or (known.kind == _OF_ANOTHER_COMPUTER and view.apart):
            continue
        if known.session in in_trouble:  # a lost link that became a fault ends with the fault
            known.gone = None
            continue
        known.gone = known.gone or now
        stays_away = _BEAM_STAYS_AWAY if known.kind.startswith("beam_") else _STAYS_AWAY
        if abs(now - known.gone) < stays_away:
            continue
        del memory.told[key]
        # At midnight the animals are still unwatered, and `short_of_water` takes over.
        if not (known.kind == STILL_DUE and known.since.date() != now.date()):
            yield _about(known, "over", f"No longer stands: {known.text}", now)


def _about(alarm: Told, occasion: Occasion, text: str, now: datetime, span: str = "") -> News:
    return News(occasion, text, now, alarm.colony_key and f"{alarm.colony_key}|{occasion}{span}")


def _count_beginning(memory: Memory, key: str) -> int:
    count = memory.times_begun[key] = memory.times_begun.pop(key, 0) + 1
    if len(memory.times_begun) > _MOST_KEYS:
        del memory.times_begun[next(iter(memory.times_begun))]
    return count


def _summary_if_due(memory: Memory, view: LabView) -> list[News]:
    """The first watch of a lab sums up no day whose hour had passed before it began."""
    hour, today = view.settings.daily_summary, view.at.date()
    if hour is None or not view.caught_up:
        return []
    has_come = view.at.time() >= hour
    if memory.summarised is None:
        memory.summarised = today if has_come else today - timedelta(1)
    if not has_come or memory.summarised == today:
        return []
    memory.summarised = today
    colony_key = "" if view.blind else f"summary|{today}"
    return [News("summary", "\n".join(_summary(view)), view.at, colony_key)]


def _summary(view: LabView) -> Iterator[str]:
    animals = view.survey.animals.values()
    if view.blind:
        yield "The lab cannot be read, so nothing is known of its animals."
    else:
        restricted = counted(sum(e.standing.status == RESTRICTED for e in animals), "animal")
        yield f"{restricted} on restricted water; {sum(e.has_run for e in animals)} ran today."
        if running := [each.id for each in animals if each.running]:
            yield f"Still running: {', '.join(running)}."
        if view.due:
            yield f"Still due water: {due_in_words(view.days_due)}."
        elif not running:
            yield "By this computer's records, none is due water."
    concerns = [each for each in view.concerns if each.kind != STILL_DUE]
    for concern in concerns[:_MOST_IN_SUMMARY]:
        yield f"{concern.level.capitalize()}: {worded(concern)}"
    if more := concerns[_MOST_IN_SUMMARY:]:
        yield f"And {counted(len(more), 'more concern')}."
