"""Reading one entry under `session` or `trial`."""

from rig.task.expressions.scope import Scope
from rig.task.expressions.sights import DRAWING, STARTING
from rig.task.reading import schema
from rig.task.schedules.adaptive import read_bait, read_running, read_staircase
from rig.task.schedules.blocks import read_blocks
from rig.task.schedules.plugin import read_plugin
from rig.task.schedules.rule import Entry, TrialRule, before_trials, setting

_SCHEDULES = {
    "blocks": read_blocks,
    "bait": read_bait,
    "staircase": read_staircase,
    "running": read_running,
    "plugin": read_plugin,
}


def read_rule(scope: Scope, name: str, spec: schema.TrialValue) -> TrialRule:
    """Read one entry under `trial`, which is a schedule or a plain expression."""
    for key, read in _SCHEDULES.items():
        if settings := getattr(spec, key):
            return read(Entry(scope, name, ("trial", name, key), settings))
    expr = scope.expression(spec.value, ("trial", name), DRAWING)
    return setting(name, expr.kind, expr.run)


def read_session_value(scope: Scope, name: str, source: object) -> TrialRule:
    """Read one entry under `session`. It is drawn alike for every trial, and after a resume."""
    expr = scope.expression(source, ("session", name), STARTING)
    return setting(name, expr.kind, lambda frame: expr.run(before_trials(frame)))
