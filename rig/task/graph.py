"""Questions about the paths through a trial's states."""

import math
from collections.abc import Iterable, Mapping

Graph = Mapping[str, Iterable[str]]


def reached_from(graph: Graph, *starts: str) -> set[str]:
    """All that can follow the starts. One is among them only if a path leads back to it."""
    found: set[str] = set()
    frontier = [node for start in starts for node in graph.get(start, ())]
    while frontier:
        node = frontier.pop()
        if node not in found:
            found.add(node)
            frontier += graph.get(node, ())
    return found


def all_ahead(graph: Graph) -> dict[str, set[str]]:
    """What can follow each node. Loops apart, a node is listed before all that can follow it."""
    ahead = {node: reached_from(graph, node) for node in graph}
    return dict(sorted(ahead.items(), key=lambda each: -len(each[1] | {each[0]})))


def shortest_loop(graph: Graph, start: str) -> list[str]:
    """The nodes from `start` back to it, with it at both ends; empty if there is no loop."""
    paths = [[start]]
    seen: set[str] = set()
    for path in paths:
        for node in sorted(graph.get(path[-1], ())):
            if node == start:
                return [*path, node]
            if node not in seen:
                seen.add(node)
                paths.append([*path, node])
    return []


def longest_paths(graph: Graph, lengths: Mapping[str, float]) -> dict[str, float]:
    """From each node that has a length, the longest path among such nodes. A loop's is endless."""
    among = {node: [to for to in graph.get(node, ()) if to in lengths] for node in lengths}
    longest: dict[str, float] = {}
    for node, ahead in reversed(all_ahead(among).items()):
        onward = math.inf if node in ahead else max((longest[to] for to in among[node]), default=0)
        longest[node] = lengths[node] + onward
    return longest


def most_to_come(ahead: Mapping[str, set[str]], water: Mapping[str, float]) -> dict[str, float]:
    """For each state of `all_ahead`, the most water on any path after it. No loop holds water."""
    most: dict[str, float] = {}
    for name in [*(each for each in reversed(list(ahead)) if each in water), *ahead]:
        paid = ahead[name] & water.keys()
        most[name] = max((water[each] + most[each] for each in paid), default=0.0)
    return most
