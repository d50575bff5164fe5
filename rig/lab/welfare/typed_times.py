"""Days and moments as people type them about the lab's week: `yesterday`, `sunday 17:00`."""

import re
from datetime import date, datetime, time, timedelta

from rig.errors import InputError

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_WITH_TIME = re.compile(
    r"(?P<day>.*?)[ ,T]*(?:at +)?"
    r"(?<![\d:.])(?P<hour>\d{1,2})(:(?P<minute>\d\d)(:\d\d)?|(?= *[ap]m)) *(?P<half>[ap]m)?",
    re.IGNORECASE,
)


def read_day(text: str, today: date, *, ahead: bool = False) -> date:
    """A date, or a word for one. A weekday is the last such day, or `ahead` the next."""
    word = text.strip().casefold()
    if word in _DAYS_FROM_TODAY:
        return today + timedelta(_DAYS_FROM_TODAY[word])
    for number, name in enumerate(_WEEKDAYS):
        if word in (name, name[:3]):
            if ahead:
                return today + timedelta((number - today.weekday()) % 7)
            return today - timedelta((today.weekday() - number) % 7)
    from rig.formats.tables.cells import read_date  # slow to import, and a time of day needs none

    return read_date(text)


def read_moment(text: str, today: date) -> datetime:
    """A time of day by the wall clock, today's unless a day comes before it."""
    found = _WITH_TIME.fullmatch(text.strip()[:100])
    if not found:
        raise InputError(f"'{text[:40]}' has no time of day; write it as 17:00 or 'sunday 17:00'")
    hour, minute = int(found["hour"]), int(found["minute"] or 0)
    if minute > 59 or hour > (12 if found["half"] else 23):
        raise InputError(f"'{text[:40]}' is not a time of day")
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    day = read_day(found["day"], today) if found["day"] else today
    return datetime.combine(day, time(hour, minute))
