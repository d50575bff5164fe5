"""The `plugin` schedule: a lab's own installed class."""

import numbers
import random
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from rig import units
from rig.errors import suggest
from rig.task.expressions.sights import DRAWING
from rig.task.expressions.values import (
    ANY,
    FLAG,
    LARGEST,
    Kind,
    Mistake,
    TrialValues,
)
from rig.task.schedules.rule import Entry, TrialRule, setting

PLUGINS = "rig.schedules"


def read_plugin(entry: Entry) -> TrialRule:
    """A value that a lab's own installed class draws."""
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    name = entry.name
    scope = entry.scope
    key = ("plugin", name)
    settings = {
        setting: scope.expression(source, (*entry.where, "settings", setting), DRAWING).run
        for setting, source in entry.spec.settings.items()
    }

    def call(method: Callable[..., Any], *args: Any, **named: Any) -> Any:
        try:
            return method(*args, **named)
        except Exception as error:  # a lab's code can fail in any way
            raise Mistake(f"the schedule '{entry.spec.name}' failed: {error!r}") from None

    factory: Any = None
    kind = ANY
    choices = ()
    with scope.at((*entry.where, "name")):
        installed = {point.name: point for point in entry_points(group=PLUGINS)}
        if entry.spec.name not in installed:
            hint = suggest(entry.spec.name, installed)
            raise Mistake(f"no schedule '{entry.spec.name}' is installed under {PLUGINS}{hint}")
        factory = call(installed[entry.spec.name].load)
        choices = call(tuple, getattr(factory, "choices", ()))
        kind = _plugin_kind(choices, getattr(factory, "unit", ""))
    scope.words |= kind.words

    def run(frame: TrialValues) -> Any:
        if key not in frame.memory:
            frame.memory[key] = call(factory)
        draws = random.Random(f"{frame.seed}/{name}/{frame.number}")
        given = {setting: read(frame) for setting, read in settings.items()}
        value = call(lambda: frame.memory[key].draw(draws, **given))
        if choices and isinstance(value, str | bool) and value in choices:
            return choices[choices.index(value)]
        if not choices and isinstance(value, numbers.Real) and abs(float(value)) <= LARGEST:
            return int(value) if isinstance(value, numbers.Integral) else float(value)
        wanted = f"one of {choices}" if choices else "a number"
        raise Mistake(f"the schedule '{entry.spec.name}' gave {value!r}, which is not {wanted}")

    def settle(frame: TrialValues) -> None:
        if hasattr(frame.memory[key], "settle"):
            call(frame.memory[key].settle, dict(frame.values))

    rule = setting(name, kind, entry.checked("name", run))
    return replace(rule, settle=entry.checked("name", settle))


def _plugin_kind(choices: tuple[Any, ...], unit: object) -> Kind:
    if choices and all(isinstance(each, bool) for each in choices):
        return FLAG
    if choices and all(isinstance(each, str) for each in choices):
        return Kind("word", words=frozenset(choices))
    if choices or not isinstance(unit, str) or unit not in units.KINDS:
        known = ", ".join(filter(None, units.KINDS))
        raise Mistake(
            f"a schedule's `choices` are words or flags, and its `unit` is one of {known}"
        )
    return Kind("number", unit)
