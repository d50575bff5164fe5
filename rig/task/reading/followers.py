"""Parameters that follow another until they are set, as `reward_left: {default: reward}` does."""

import re
from typing import Any


def followers(data: dict[str, Any]) -> dict[str, str]:
    """Each parameter of a protocol's data that follows one above it, with that one's name."""
    parameters = data.get("parameters")
    above: set[str] = set()
    found = {}
    for name, entry in parameters.items() if isinstance(parameters, dict) else ():
        default = entry.get("default") if isinstance(entry, dict) else entry
        if isinstance(default, str) and default in above and default not in _choices(entry):
            found[name] = default
        above.add(name)
    return found


def fold_in(data: dict[str, Any], follower: str, leader: str) -> None:
    """Take a follower out of a protocol's data, and name its leader wherever it was used."""
    del data["parameters"][follower]
    name = re.compile(rf"(?<![\w.]){re.escape(follower)}(?![\w.])")

    def renamed(part: Any) -> Any:
        if isinstance(part, dict):
            return {renamed(key): renamed(value) for key, value in part.items()}
        if isinstance(part, list):
            return list(map(renamed, part))
        return name.sub(leader, part) if isinstance(part, str) else part

    data.update(renamed(data))


def make_way(base: dict[str, Any], child: dict[str, Any]) -> None:
    """Fold in the followers whose leader a child removes, or whose name it gives to a value."""
    parameters, trial = (
        part if isinstance(part := child.get(key), dict) else {} for key in ("parameters", "trial")
    )
    for follower, leader in reversed(followers(base).items()):
        if parameters.get(leader, "") is None or follower in trial:
            fold_in(base, follower, leader)


def _choices(entry: object) -> list[object]:
    listed = entry.get("choices") if isinstance(entry, dict) else None
    return listed if isinstance(listed, list) else []
