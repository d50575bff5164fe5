"""The entries under `carry`: parameters that one session hands to the subject's next."""

from msgspec.structs import replace

from rig.errors import suggest
from rig.task.expressions.scope import Scope
from rig.task.expressions.sights import DECIDED
from rig.task.expressions.values import ANY, Expr, Mistake, Run, TrialValues, show
from rig.task.parameters import TaskParameter, check_like, check_range, within_range


def read_carry(
    scope: Scope, entries: dict[str, object], parameters: dict[str, TaskParameter]
) -> dict[str, Run]:
    """For each parameter, a way to get what a decided trial hands on: its text, or None."""
    carry = {}
    for name, source in entries.items():
        where = ("carry", name)
        expr = scope.expression(source, where, DECIDED)
        with scope.at(where):
            if scope.stages.get(name) != "parameter":
                raise Mistake(_not_a_parameter(scope, name, parameters))
            if parameter := parameters.get(name):
                check_like(expr.kind.unbounded(), parameter.kind, expr.text)
                for word in sorted(expr.kind.words):
                    check_range(replace(parameter, value=word))
                carry[name] = scope.guarded(_as_text(expr, parameter), where).run
    return carry


def _not_a_parameter(scope: Scope, name: str, parameters: dict[str, TaskParameter]) -> str:
    if name in scope.stages:
        hint = f"start it from a parameter, such as first_{name}, and write 'first_{name}: {name}'"
        return f"only a parameter can be carried, and '{name}' is not one; {hint}"
    return f"there is no parameter '{name}' to carry{suggest(name, parameters)}"


def _as_text(expr: Expr, parameter: TaskParameter) -> Expr:
    def run(frame: TrialValues) -> str | None:
        value = expr.run(frame)
        if value is None or (isinstance(value, list) and None in value):
            return None
        carried = replace(parameter, value=within_range(parameter, value))
        check_range(carried)
        return show(carried.value, parameter.unit)

    return Expr(ANY, run)
