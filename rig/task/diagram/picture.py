"""A task's states as a picture: plain shapes, and those shapes as SVG Tiny."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

from rig.errors import InputError
from rig.task.diagram.graph_layout import Spot, lay_out
from rig.task.expressions.scope import END
from rig.task.states import StatePlan, Way
from rig.task.task import Task

MAX_ARROWS = 400
FONT_PX = 12
INK, GREY = "#1f2933", "#52606d"
# A fixed-width font lets text be measured with no font at hand.
_CHAR, _LINE = 7.3, 16.0  # a character's width and a line's height
_PAD = 9.0  # inside a state's frame
_MARGIN = 20.0  # around the picture
_LOOP = 26.0  # how far an arrow back to the same state reaches out
_HEAD = 7.0  # an arrowhead's length
_COLUMNS = 38
_INDENT = "\u00a0\u00a0"  # SVG drops plain spaces
_FILLS = {"water": "#d6ebfb", "interruptible": "#fdf3d0", "plain": "#f3f5f7", END: "#d9dee3"}

Point = tuple[float, float]


class StateOutline(NamedTuple):
    """The rounded rectangle of one state. `x` and `y` are its top left corner."""

    state: str
    x: float
    y: float
    width: float
    height: float
    fill: str


class Label(NamedTuple):
    """One line of text, which starts at `x`."""

    x: float
    y: float  # of the baseline
    text: str
    colour: str = INK
    bold: bool = False


class Arrow(NamedTuple):
    """A way from one state to another: a curve, and the triangle at its end."""

    curve: list[Point]  # a start, then two control points and an end for each cubic piece
    head: list[Point]


@dataclass
class Picture:
    """A diagram as plain shapes that any format can draw, in pixels from the top left."""

    width: float = 0.0
    height: float = 0.0
    frames: list[StateOutline] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)


def diagram_svg(task: Task) -> str:
    """Draw a task's states as an SVG document.

    Each state's frame has the id `state-NAME`, so that a viewer can find and mark it.
    """
    drawn = picture(task)
    width, height = round(drawn.width), round(drawn.height)
    return "\n".join(
        [
            '<?xml version="1.0" encoding="UTF-8"?>',
            '<svg xmlns="http://www.w3.org/2000/svg" version="1.2" baseProfile="tiny" '
            f'width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
            f'font-family="monospace" font-size="{FONT_PX}">',
            f'<rect width="{width}" height="{height}" fill="white"/>',
            *_elements(drawn),
            "</svg>\n",
        ]
    )


def _elements(drawn: Picture) -> Iterator[str]:
    def points(some: list[Point]) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in some)

    for state, x, y, width, height, fill in drawn.frames:
        yield (
            f'<rect id="state-{escape(state)}" x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" '
            f'height="{height:.1f}" rx="6" fill="{fill}" stroke="{GREY}"/>'
        )
    for curve, head in drawn.arrows:
        yield f'<path d="M{points(curve[:1])} C{points(curve[1:])}" fill="none" stroke="{GREY}"/>'
        yield f'<polygon points="{points(head)}" fill="{GREY}"/>'
    for x, y, text, colour, bold in drawn.labels:
        weight = ' font-weight="bold"' * bold
        yield f'<text x="{x:.1f}" y="{y:.1f}" fill="{colour}"{weight}>{escape(text)}</text>'


# What is written


def _switched(name: str, level: Any) -> str:
    if isinstance(level, bool):
        return name if level else f"{name} off"
    return f"{name} at {_written(level)}"


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(_switched(key, level) for key, level in value.items())
    if isinstance(value, list):
        return ", ".join(map(_written, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _actions(source: dict[str, Any]) -> Iterator[str]:
    """What a state does, in the author's own words."""
    for key in ("light", "output", "play", "stop", "zero", "start", "cancel", "reset"):
        if source.get(key):
            yield f"{key}: {_written(source[key])}"
    for module, message in source.get("send", {}).items():
        yield f"send {module}: {_written(message)}"
    for program, told in source.get("tell", {}).items():
        yield f"tell {program}: {', '.join(f'{k} = {_written(v)}' for k, v in told.items())}"
    if code := source.get("code"):
        yield f"code: {_written(code['value'])} on {code['output']}"
    if food := source.get("food"):
        yield f"food: {food.get('pellets', 1)} at {food['feeder']}"
        yield from [f"{_INDENT}if {_written(food['if'])}"] if "if" in food else ()
    if water := source.get("water"):
        yield f"water: {water.get('volume', water.get('time'))} at {water['port']}"
        yield from [f"{_INDENT}if {_written(water['if'])}"] if "if" in water else ()
    yield from (f"{name} = {_written(each)}" for name, each in source.get("record", {}).items())


def _wrapped(lines: Iterator[str] | list[str], columns: int = _COLUMNS) -> list[str]:
    printable = (
        "".join(c if c.isprintable() or c in _INDENT else " " for c in line) for line in lines
    )
    return [
        part
        for line in printable
        for part in textwrap.wrap(line, columns, subsequent_indent=_INDENT, max_lines=4)
    ]


def _causes(state: StatePlan) -> Iterator[tuple[str, Way]]:
    """Each way out, in words. A group's exit needs all of its members, so it is one way."""
    exits = [way for way in state.ways if way.is_graced]
    for way in state.ways:
        if not way.is_graced:
            yield way.text if way.event or not way.text else f"after {way.text}", way
        elif way is exits[0]:
            yield " and ".join(each.text for each in exits), way


def _arrow_texts(task: Task) -> dict[tuple[str, str], list[str]]:
    texts: dict[tuple[str, str], list[str]] = {}
    for name, state in task.written_states.items():
        for cause, way in _causes(state):
            for target, condition in way.branches:
                texts.setdefault((name, target), []).append(f"{cause} {condition}".strip())
    if len(texts) > MAX_ARROWS:
        raise InputError(f"a diagram is limited to {MAX_ARROWS} arrows, and this has {len(texts)}")
    return {edge: _wrapped(lines, 34) for edge, lines in texts.items()}


def _fill(state: StatePlan | None) -> str:
    if not state:
        return _FILLS[END]
    if state.payment:
        return _FILLS["water"]
    return _FILLS["interruptible" if state.interruptible else "plain"]


# Where it goes


def _size(lines: list[str], pad: float) -> tuple[float, float]:
    return max(map(len, lines), default=0) * _CHAR + 2 * pad, len(lines) * _LINE + pad


def picture(task: Task) -> Picture:
    """Lay out a task's states and the ways between them. Raises `InputError` if too many."""
    sources = task.document.data["states"]
    texts = {name: [name, *_wrapped(_actions(sources[name]))] for name in task.written_states}
    for name, state in task.written_states.items():
        texts[name] += ["(may be interrupted)"] * state.interruptible
        texts[name] += [f"grace {state.grace.text}"] if state.grace else []
    texts[END] = [END]
    arrows = _arrow_texts(task)
    loops = {name: arrows.pop((name, name)) for name in texts if (name, name) in arrows}
    # Room to spare for a bold name, in a viewer that has no fixed-width font.
    sizes = {name: _size([f"{name} ", *lines[1:]], _PAD) for name, lines in texts.items()}
    room = {name: (width / 2, width / 2, height) for name, (width, height) in sizes.items()}
    for name, lines in loops.items():
        half, _, height = room[name]
        width, tall = _size(lines, 3)
        room[name] = (half, half + _LOOP + width, max(height, tall))
    spots, routes = lay_out(room, {edge: _size(lines, 3) for edge, lines in arrows.items()})

    everywhere = {spot for route in routes.values() for spot in route}
    right = max(spot.x + spot.right for spot in everywhere)
    columns = max(int(right / _CHAR), 56)
    heading = [task.protocol.name, *_wrapped([task.about], columns)]
    heading[:1] = _wrapped(heading[:1], columns)[:1] or [""]
    top = _MARGIN + (len(heading) + 1) * _LINE
    width = max(right, _size(heading, 0)[0])
    for spot in everywhere:
        spot.x += _MARGIN + (width - right) / 2
        spot.top, spot.bottom = spot.top + top, spot.bottom + top
    drawn = Picture(width + 2 * _MARGIN, max(spot.bottom for spot in everywhere) + _MARGIN)
    drawn.labels += _lines(heading, _MARGIN, _MARGIN, titled=True)

    frames = {}
    for name, spot in spots.items():
        width, height = sizes[name]
        x, y = spot.x - width / 2, (spot.top + spot.bottom - height) / 2
        frames[spot] = StateOutline(name, x, y, width, height, _fill(task.written_states.get(name)))
        drawn.labels += _lines(texts[name], x + _PAD, y + _PAD / 2, titled=True)
        if name in loops:
            drawn.arrows.append(_loop(x + width, y + height / 2))
            drawn.labels += _beside(loops[name], x + width + _LOOP - 4, spot)
    drawn.frames += frames.values()
    for edge, route in routes.items():
        drawn.arrows.append(_arrow(route, frames))
        drawn.labels += _beside(arrows[edge], route[1].x, route[1])
    return drawn


def _lines(lines: list[str], x: float, y: float, *, titled: bool) -> Iterator[Label]:
    for n, line in enumerate(lines):
        title = titled and n == 0
        yield Label(x, y + n * _LINE + FONT_PX, line, INK if title or not titled else GREY, title)


def _beside(lines: list[str], x: float, spot: Spot) -> Iterator[Label]:
    return _lines(lines, x + 5, (spot.top + spot.bottom - len(lines) * _LINE) / 2, titled=False)


def _loop(x: float, y: float) -> Arrow:
    end = (x + _HEAD, y + 7)
    curve = [(x, y - 7), (x + _LOOP, y - 9), (x + _LOOP, y + 7), end]
    return Arrow(curve, [(x, y + 7), (end[0], y + 3.5), (end[0], y + 10.5)])


def _arrow(route: list[Spot], frames: dict[Spot, StateOutline]) -> Arrow:
    """It runs straight through rows and bends only between them, where there is nothing else."""
    down = route[0].row < route[-1].row
    start, end = _dock(route[0], route[1], frames), _dock(route[-1], route[-2], frames)
    neck = end[1] - (_HEAD if down else -_HEAD)
    points = [start]
    for spot in route:
        x = start[0] if spot is route[0] else end[0] if spot is route[-1] else spot.x
        near, far = (spot.top, spot.bottom) if down else (spot.bottom, spot.top)
        if spot is route[-1]:
            points += [(x, min(near, neck) if down else max(near, neck)), (x, neck)]
        elif spot is route[0]:
            points.append((x, far))
        elif near != far:  # a row with no labels needs no detour
            points += [(x, near), (x, far)]
    curve = [start]
    for x, y in points[1:]:
        middle = (curve[-1][1] + y) / 2
        curve += [(curve[-1][0], middle), (x, middle), (x, y)]
    return Arrow(curve, [end, (end[0] - 3.5, neck), (end[0] + 3.5, neck)])


def _dock(node: Spot, neighbour: Spot, frames: dict[Spot, StateOutline]) -> Point:
    """Arrows meet a frame side by side, in the order in which they come."""
    frame = frames[node]
    below = neighbour.row > node.row
    side = sorted(node.below if below else node.above, key=lambda spot: spot.x)
    step = min(frame.width / (len(side) + 0.5), 60)
    x = node.x + step * (side.index(neighbour) - (len(side) - 1) / 2)
    return x, frame.y + frame.height * below
