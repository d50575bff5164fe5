"""Saving a task's diagram. SVG is Rig's own; matplotlib draws the same shapes as PNG or PDF."""

from pathlib import Path

from rig.errors import InputError
from rig.files import whole_file
from rig.task.diagram.picture import FONT_PX, GREY, Picture, diagram_svg, picture
from rig.task.task import Task

_SCALE = 2
_MOST_PIXELS = 40e6


def save_diagram(task: Task, path: Path, *, replace: bool = False) -> None:
    kind = path.suffix.lower()
    if kind not in (".svg", ".png", ".pdf"):
        raise InputError(f"a diagram is saved as .svg, .png or .pdf, and {path} is none of these")
    if path.exists() and not replace:
        raise InputError(f"{path} already exists; give --replace to overwrite it")
    with whole_file(path, replace=replace) as scratch:
        if kind == ".svg":
            scratch.write_text(diagram_svg(task), encoding="utf-8")
        else:
            _render(picture(task), scratch)


def _render(drawn: Picture, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
    from matplotlib.path import Path as Outline

    figure = Figure((drawn.width / 72, drawn.height / 72))  # so that a point is one of its pixels
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, drawn.width), ylim=(drawn.height, 0))
    axes.set_axis_off()
    for _, x, y, width, height, fill in drawn.frames:
        style = "round,pad=0,rounding_size=6"
        axes.add_artist(FancyBboxPatch((x, y), width, height, style, fc=fill, ec=GREY))
    for curve, head in drawn.arrows:
        codes = [Outline.MOVETO, *[Outline.CURVE4] * (len(curve) - 1)]
        axes.add_artist(PathPatch(Outline(curve, codes), fc="none", ec=GREY))
        axes.add_artist(Polygon(head, fc=GREY))
    for x, y, text, colour, bold in drawn.labels:
        font = {
            "family": "DejaVu Sans Mono",
            "size": FONT_PX,
            "weight": "bold" if bold else "normal",
        }
        axes.text(x, y, text, font, color=colour, parse_math=False)
    scale = min(_SCALE, (_MOST_PIXELS / (drawn.width * drawn.height)) ** 0.5)
    figure.savefig(path, dpi=72 * min(scale, 30_000 / max(drawn.width, drawn.height)))
