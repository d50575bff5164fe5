"""The evening deadline, after which an animal that is still due water is an alarm."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time

from rig.errors import InputError, RigError
from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.welfare.typed_times import read_moment
from rig.lab.welfare.water import WaterDay, millilitres
from rig.text import first_few
from rig.units import counted
from rig.yamlfile import read_yaml

STILL_DUE = "still_due"
DEFAULT_DEADLINE = time(18)
_NEVER = ("never", "off", "no", "none", "false")
_MOST_NAMED = 40


def time_of_day(given: object) -> time | None:
    """As `alerts.yaml` gives one, or None for never. Raises `ValueError`, which quotes nothing."""
    text = str(given).strip()
    if given is not None and text.casefold() in _NEVER:
        return None
    try:
        if text[:1].isdigit() and (moment := read_moment(text, date.min)).date() == date.min:
            return moment.time()
    except InputError:
        pass
    raise ValueError("write a time of day, such as 18:00 or 6 pm, or the word never")


def deadline_of(lab: Lab) -> time | None:
    """A lab has one once it has an `alerts.yaml`. A mistake in that file does not turn it off."""
    with suppress(OSError, RigError, ValueError):
        if not lab.folder.alerts.exists():
            return None
        return time_of_day(read_yaml(lab.folder.alerts).data.get("water_deadline"))
    return DEFAULT_DEADLINE


def still_due(lab: Lab, days: Iterable[WaterDay], deadline: time | None) -> Iterator[Concern]:
    """The alarm for today's days, if it is time. Only water ends it."""
    now = lab.now()
    due = [each for each in days if each.due_ul and not each.running]
    if deadline is None or now.time() < deadline or not due:
        return
    who = counted(len(due), "animal is", "animals are")
    fact = f"{who} still due water after {deadline:%H:%M}: {due_in_words(due)}"
    since = lab.local(datetime.combine(now.date(), deadline))
    yield Concern("alarm", STILL_DUE, fact, since=since)


def due_in_words(days: list[WaterDay]) -> str:
    """Such as `m1 (0.40 mL), m2 (1.00 mL)`."""
    named = [f"{each.subject.id} ({millilitres(each.due_ul)})" for each in days]
    return first_few(named, _MOST_NAMED)
