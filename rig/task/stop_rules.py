"""A protocol's stop rules. Those that are limits can be set like parameters, as `stop.water`."""

from collections.abc import Mapping
from typing import Any

from rig.task.expressions import syntax
from rig.task.expressions.scope import Scope
from rig.task.expressions.sights import DECIDED, FIXED
from rig.task.expressions.values import CONDITION, COUNT, Want
from rig.task.parameters import setting
from rig.task.reading import schema
from rig.task.state_reader import StateReader
from rig.task.task import StopRules

_LONG_TIME = Want("number", "s", low=0.001, high=30 * 86400)
LIMITS = {
    "stop.idle": _LONG_TIME,
    "stop.trials": COUNT,
    "stop.duration": _LONG_TIME,
    "stop.water": Want("number", "ul", low=0, high=1e7),
    "stop.food": Want("number", low=0, high=100_000, whole=True),
}
_OPTIONAL = ("stop.idle", "stop.trials")  # time, water and food are always capped


def read_stop(
    scope: Scope, reader: StateReader, spec: schema.Stop, overrides: Mapping[str, str]
) -> StopRules:
    """Read the `stop` section and apply overrides to its limits. A bad one raises `InputError`."""

    def limit(key: str) -> Any:
        name = f"stop.{key}"
        value = getattr(spec, key)
        if value is not None:
            expr = scope.expression(value, ("stop", key), FIXED, LIMITS[name])
            value = expr.value if expr.constant else None
        if name not in overrides:
            return value
        if name in _OPTIONAL and overrides[name].lower() == "none":
            return None
        with setting(name, overrides[name]):
            return scope.wanted(syntax.parse(overrides[name]), FIXED, LIMITS[name]).value

    if "engaged" in spec.model_fields_set and spec.idle is None and not scope.document.problems:
        scope.report(("stop", "engaged"), "'engaged' only restarts the idle clock; add 'idle'")
    return StopRules(
        idle_s=limit("idle"),
        trials=limit("trials"),
        duration_s=limit("duration"),
        water_ul=limit("water"),
        pellets=limit("food"),
        engaged=scope.expression(spec.engaged, ("stop", "engaged"), DECIDED, CONDITION),
        when=scope.expression(spec.when, ("stop", "when"), DECIDED, CONDITION),
        messages=reader.messages(spec.send, ("stop", "send"), FIXED),
    )
