"""A self-contained HTML page of text, tables and figures. Whatever is put on it stays text."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rig import __version__
from rig.errors import InputError
from rig.files import whole_file
from rig.text import numeric_columns, show

# Okabe and Ito's palette, which stays distinct under the common forms of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#8C8C8C"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK, GREY)

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.markersize": 4,
    "svg.hashsalt": "rig",  # the same figure gives the same bytes
    "text.parse_math": False,  # a subject may be called $x$
}
_TEMPLATE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ page.title }}</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 66rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ccc; }
figure { margin: 1.2rem 0; overflow-x: auto; break-inside: avoid; }
img { max-width: 100%; }
figcaption, footer { color: #555; font-size: 0.9rem; margin-top: 0.4rem; }
footer { margin-top: 3rem; }
table { border-collapse: collapse; font-size: 0.92rem; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2rem 0.5rem; text-align: left; border-bottom: 1px solid #ddd; }
th { border-bottom: 2px solid #888; vertical-align: bottom; }
.number { text-align: right; }
td.number { white-space: nowrap; }
.note { background: #fdf3dc; border-left: 4px solid #E69F00; padding: 0.5rem 0.8rem; }
pre { background: #f3f3f3; padding: 0.5rem 0.8rem; white-space: pre-wrap; }
</style>
</head>
<body>
<h1>{{ page.title }}</h1>
{% for kind, body, caption in page.parts %}
{% if kind == "heading" %}<h2>{{ body }}</h2>
{% elif kind == "subheading" %}<h3>{{ body }}</h3>
{% elif kind == "text" %}<p>{{ body }}</p>
{% elif kind == "note" %}<p class="note">{{ body }}</p>
{% elif kind == "code" %}<pre>{{ body }}</pre>
{% else %}<figure>
{% if kind == "figure" %}<img alt="{{ caption }}" src="data:image/svg+xml;base64,{{ body }}">
{% else %}{% set columns, rows = body %}<table>
<tr>{% for name, numeric in columns.items() %}
<th{% if numeric %} class="number"{% endif %}>{{ name }}</th>{% endfor %}</tr>
{% for row in rows %}<tr>{% for name, numeric in columns.items() %}
<td{% if numeric %} class="number"{% endif %}>{{ show(row.get(name)) }}</td>{% endfor %}</tr>
{% endfor %}</table>
{% endif %}{% if caption %}<figcaption>{{ caption }}</figcaption>{% endif %}</figure>
{% endif %}{% endfor %}
<footer>Made by Rig {{ version }}.</footer>
</body>
</html>
"""


class Page:
    """Add parts from top to bottom, then `write`."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.parts: list[tuple[str, object, str]] = []

    def heading(self, text: str) -> None:
        self.parts.append(("heading", text, ""))

    def subheading(self, text: str) -> None:
        self.parts.append(("subheading", text, ""))

    def text(self, text: str) -> None:
        self.parts.append(("text", text, ""))

    def note(self, text: str) -> None:
        """A paragraph that must not be missed, such as that the data are simulated."""
        self.parts.append(("note", text, ""))

    def code(self, text: str) -> None:
        self.parts.append(("code", text, ""))

    def table(self, rows: Iterable[Mapping[Any, object]], caption: str = "") -> None:
        """Each row maps headings to values. For a pandas table, pass `.to_dict("records")`."""
        rows = list(rows)
        if rows:
            self.parts.append(("table", (numeric_columns(rows), rows), caption))

    @contextmanager
    def figure(
        self, caption: str, columns: int = 1, rows: int = 1, height_in: float = 3.0
    ) -> Iterator[list[Axes]]:
        """Yield a grid of axes to draw on, row by row. `height_in` is that of one row."""
        with matplotlib.rc_context(_STYLE):
            figure = Figure(figsize=(11, height_in * rows), layout="constrained")
            yield list(figure.subplots(rows, columns, squeeze=False).flat)
            svg = io.BytesIO()
            figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
        self.parts.append(("figure", base64.b64encode(svg.getvalue()).decode(), caption))

    def html(self) -> str:
        template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(_TEMPLATE)
        return template.render(page=self, show=show, version=__version__)

    def write(self, path: Path, *, replace: bool = False) -> None:
        with whole_file(path, replace=replace) as scratch:
            scratch.write_text(self.html(), encoding="utf-8")


def path_for(out: Path | None, stem: str, replace: bool) -> Path:
    """Where a page will go. Ask first, so that minutes of work are not lost to a bad name."""
    if out is None:
        names = (
            Path(f"{stem}-{number}.html" if number > 1 else f"{stem}.html") for number in count(1)
        )
        return next(path for path in names if replace or not path.exists())
    if out.is_dir():
        raise InputError(f"{out} is a folder; name a file, such as {out / stem}.html")
    if not out.parent.is_dir():
        raise InputError(f"cannot write {out}: there is no folder {out.parent}")
    if out.exists() and not replace:
        raise InputError(f"{out} already exists; add --replace to overwrite it")
    return out
