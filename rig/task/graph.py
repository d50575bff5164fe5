"""Questions about the paths through a trial's states."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TypeVar

Node = TypeVar("Node")
Graph = Mapping[Node, Iterable[Node]]


def reached_from(graph: Graph[Node], start: Node) -> set[Node]:
    """All that can follow `start`. It is among them only if a loop leads back to it."""
    found: set[Node] = set()
    frontier = list(graph.get(start, ()))
    while frontier:
        node = frontier.pop()
        if node not in found:
            found.add(node)
            frontier += graph.get(node, ())
    return found


def most_to_come(graph: Graph[str], water: Mapping[str, float]) -> dict[str, float]:
    """For each state, the most water on any path after it. No loop may hold water."""

    @cache
    def after(name: str) -> float:
        ahead = reached_from(graph, name) & water.keys()
        return max((water[each] + after(each) for each in ahead), default=0.0)

    return {name: after(name) for name in graph}
