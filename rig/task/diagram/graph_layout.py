"""Laying out a directed graph in rows, from top to bottom, after Sugiyama's method.

Every other row holds the nodes. An edge has a point of its own in each row that it passes, and
the first of those is as large as its label, so nothing overlaps.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import fmean

Size = tuple[float, float]
_GAP_X, _GAP_Y = 22.0, 20.0
_SWEEPS = 12


@dataclass(eq=False)
class Spot:
    """Room in a row. Edges pass through `x`, which has `left` and `right` to either side."""

    row: int
    left: float = 0.0
    right: float = 0.0
    height: float = 0.0
    x: float = 0.0
    top: float = 0.0  # of the row
    bottom: float = 0.0
    above: list["Spot"] = field(default_factory=list)
    below: list["Spot"] = field(default_factory=list)


def lay_out(
    nodes: Mapping[str, tuple[float, float, float]], edges: Mapping[tuple[str, str], Size]
) -> tuple[dict[str, Spot], dict[tuple[str, str], list[Spot]]]:
    """Find a place for each node of a graph, and a route for each edge and its label.

    Nodes are (left, right, height), the first on top. Each edge's spots run from its source.
    """
    depth = _depths(list(nodes), list(edges))
    spots = {name: Spot(2 * depth[name], *size) for name, size in nodes.items()}
    routes = {}
    for (source, target), (width, height) in edges.items():
        start, end = spots[source], spots[target]
        step = 1 if start.row < end.row else -1
        between = [Spot(row) for row in range(start.row + step, end.row, step)]
        between[0].right, between[0].height = width, height
        route = routes[source, target] = [start, *between, end]
        for upper, lower in pairwise(route[::step]):
            upper.below.append(lower)
            lower.above.append(upper)
    rows = _rows(spots[next(iter(nodes))])
    _order(rows)
    _place(rows)
    return spots, routes


def _depths(names: list[str], edges: list[tuple[str, str]]) -> dict[str, int]:
    """The longest way down to each node, leaving out the edges that lead back."""
    targets: dict[str, list[str]] = {name: [] for name in names}
    for source, target in edges:
        targets[source].append(target)
    seen: set[str] = set()
    finished: list[str] = []

    def visit(name: str) -> None:
        seen.add(name)
        for target in targets[name]:
            if target not in seen:
                visit(target)
        finished.append(name)

    visit(names[0])
    depth = dict.fromkeys(names, 0)
    while finished:
        name = finished.pop()
        for target in set(targets[name]).intersection(finished):
            depth[target] = max(depth[target], depth[name] + 1)
    return depth


def _rows(first: Spot) -> list[list[Spot]]:
    """Each row in the order of the file, which is what the sweeps start from."""
    rows = [[first]]
    while row := list(dict.fromkeys(lower for spot in rows[-1] for lower in spot.below)):
        rows.append(row)
    return rows


def _order(rows: list[list[Spot]]) -> None:
    """Sort each row by where its neighbours are, and keep the order with the fewest crossings."""
    tried = []
    for sweep in range(_SWEEPS):
        for row in rows:
            _number(row)
        tried.append((sum(map(_crossings, rows)), [list(row) for row in rows]))
        if not tried[-1][0]:
            break
        for row in rows if sweep % 2 else rows[::-1]:
            row.sort(key=lambda spot: _middle(spot.above if sweep % 2 else spot.below, spot))
            _number(row)
    rows[:] = min(tried, key=lambda each: each[0])[1]


def _number(row: list[Spot]) -> None:
    for place, spot in enumerate(row):
        spot.x = (place + 0.5) / len(row)


def _middle(neighbours: list[Spot], spot: Spot) -> float:
    return fmean([each.x for each in neighbours or [spot]])


def _crossings(row: list[Spot]) -> int:
    ends = [x for spot in row for x in sorted(lower.x for lower in spot.below)]
    return sum(earlier > x for n, x in enumerate(ends) for earlier in ends[:n])


def _place(rows: list[list[Spot]]) -> None:
    y = 0.0
    for row in rows:
        height = max(spot.height for spot in row)
        for spot in row:
            spot.top, spot.bottom = y, y + height
        y += height + _GAP_Y
        _pack(row, [0.0] * len(row))
    for sweep in range(4 * _SWEEPS):
        for row in rows if sweep % 2 else rows[::-1]:
            _pack(row, [_middle(spot.above + spot.below, spot) for spot in row])
    spots = [spot for row in rows for spot in row]
    least = min(spot.x - spot.left for spot in spots)
    for spot in spots:
        spot.x -= least


def _pack(row: list[Spot], wanted: Sequence[float]) -> None:
    """Put each spot as near to where it is wanted as its neighbours allow."""
    offsets = [0.0, *accumulate(a.right + _GAP_X + b.left for a, b in pairwise(row))]
    runs: list[tuple[float, int]] = []  # spots that touch move as one: (sum of shifts, how many)
    for x, offset in zip(wanted, offsets, strict=True):
        total, count = x - offset, 1
        while runs and runs[-1][0] / runs[-1][1] > total / count:
            before = runs.pop()
            total, count = total + before[0], count + before[1]
        runs.append((total, count))
    shifts = (total / count for total, count in runs for _ in range(count))
    for spot, offset, shift in zip(row, offsets, shifts, strict=True):
        spot.x = offset + shift
