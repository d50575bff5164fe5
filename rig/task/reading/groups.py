"""The entries under `groups`: one name for several ports, inputs or outputs."""

from collections.abc import Mapping

from rig.errors import suggest
from rig.task.expressions.scope import Scope, check_name
from rig.task.expressions.values import Mistake

_ROLES = ("port", "input", "output")


def declare_groups(scope: Scope, groups: Mapping[str, list[str]]) -> None:
    """Define each group, with those of its members that are sound."""
    roles = scope.box_roles
    known = {name: role for name, role in roles.items() if role in _ROLES}
    for name, members in groups.items():
        with scope.at(("groups", name)):
            check_name(name)
            if name in roles or name in scope.sources:
                raise Mistake(f"the name '{name}' is taken; choose another")
            sound = [each for each in dict.fromkeys(members) if each in known]
            scope.groups[name] = [each for each in sound if known[each] == known[sound[0]]]
            scope.definitions[name] = ("group", ("groups", name))
            scope.words.update(scope.groups[name])
            _check(members, known, groups)


def _check(members: list[str], known: Mapping[str, str], groups: Mapping[str, object]) -> None:
    if not members:
        raise Mistake("a group needs members, such as [left, right]")
    for member in members:
        if member in groups and member not in known:
            raise Mistake(f"a group cannot hold the group '{member}'; list its members")
        if member not in known:
            raise Mistake(
                f"the box has no port, input or output '{member}'{suggest(member, known)}"
            )
        if members.count(member) > 1:
            raise Mistake(f"'{member}' is listed twice")
        if known[member] != known[members[0]]:
            first, other = (f"the {known[each]} '{each}'" for each in (members[0], member))
            raise Mistake(f"a group's members are of one kind, and this has {first} and {other}")
