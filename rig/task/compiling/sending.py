"""The states that a machine needs for sending: one for each cycle of bytes before a state.

Such a state always goes on to the next, so no event can cut a command. In a box with modules it
also listens for its state's events. One that comes is kept in mind by a parallel run of states,
which sends the rest, enters the state for one cycle, and then takes the event's way.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from rig.task.compiling.steps import ONE_CYCLE, Node, Step

TIME_UP = "Tup"


def with_sending(
    nodes: Mapping[str, Node], unheard: frozenset[str], *, listens: bool
) -> dict[str, Node]:
    """The nodes, each after those that send its earlier bytes, and with a detour back to itself.

    `unheard` are the events that are asked for again until they are answered.
    """
    entries = {key: f"{key}/send1" for key, node in nodes.items() if node.bytes_before}
    result: dict[str, Node] = {}
    for key, node in nodes.items():
        again = entries.get(key, f"{key}/again")  # a board ignores a way to the state it is in
        ways = {
            e: again if to == key else entries.get(to, to) for e, to in node.transitions.items()
        }
        onward = {event: to for event, to in ways.items() if to != again and _is_brief(event)}
        heard = {e: to for e, to in onward.items() if listens and e not in unheard | node.stale}
        result |= _run_up(key, node, "", heard)
        result[key] = replace(node, transitions=ways)
        for target in dict.fromkeys(heard.values() if node.bytes_before else ()):
            result |= list(_run_up(key, node, f">{target}", {}).items())[1:]
            step = replace(node.step, takes_requests=False)
            brief = replace(node, step=step, time=ONE_CYCLE, transitions={TIME_UP: target})
            result[f"{key}>{target}"] = brief
        if f"{key}/again" in ways.values():
            # The detour listens too: a counter is reached in the very cycle after its event.
            onward = {event: to for event, to in onward.items() if event not in unheard}
            result[again] = Node(_passing(node, "again"), transitions=onward | {TIME_UP: key})
    return result


def _is_brief(event: str) -> bool:
    """Whether it is gone if no state takes it. A level holds, and a state's time is its own."""
    return event != TIME_UP and not event.startswith("Condition")


def _run_up(key: str, node: Node, suffix: str, heard: Mapping[str, str]) -> dict[str, Node]:
    """The nodes that send a node's earlier bytes, and that lead to its key with this suffix."""
    keys = [*(f"{key}/send{n}" for n in range(1, len(node.bytes_before) + 1)), key]
    return {
        keys[place] + suffix: Node(
            _passing(node, f"send{place + 1}"),
            transitions={event: f"{keys[place + 1]}>{to}" for event, to in heard.items()}
            | {TIME_UP: keys[place + 1] + suffix},
            sends=sends,
        )
        for place, sends in enumerate(node.bytes_before)
    }


def _passing(node: Node, part: str) -> Step:
    """A cycle that belongs to a state, and shows what it shows but gives and records nothing."""
    step = node.step
    dispensers = (".valve", ".pump", ".feeder")
    outputs = {name: on for name, on in step.outputs.items() if not name.endswith(dispensers)}
    return Step(f"{step.name}/{part}", during=step.during, outputs=outputs)
