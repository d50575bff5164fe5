"""A self-contained HTML page of text, tables and figures. Whatever is put on it stays text."""

import base64
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import jinja2

from rig import __version__
from rig.errors import InputError
from rig.files import whole_file
from rig.text import inert, numeric_columns, show

if TYPE_CHECKING:  # a page with no figure, such as the vet's sheet, does not load matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under the common forms of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#8C8C8C"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK, GREY)

LONG_TABLE = 12  # rows, beyond which a table that may fold does so
MOST_ROWS = 1000  # of a named table, on the page; its file has them all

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
    "svg.fonttype": "none",  # text stays text, which a drawing program can edit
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
       max-width: 66rem; margin: 1rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; margin: 0 0 0.4rem; }
p { margin: 0.5rem 0; }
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
.note { background: #fdf3dc; border-left: 4px solid #E69F00; padding: 0.25rem 0.8rem; }
.compact { font-size: 0.85rem; line-height: 1.25; width: 100%; }
.compact td, .compact th { padding: 1px 0.4rem; white-space: nowrap; }
.compact svg { display: block; }
.mark { padding: 0 0.4rem; border-radius: 3px; }
.good { background: #d5efe6; color: #00523c; }
.bad { background: #b34700; color: #fff; font-weight: 600; }
.unsure { background: #e6e6e6; }
details { margin: 0.6rem 0; }
summary { cursor: pointer; color: #0060a0; }
pre { background: #f3f3f3; padding: 0.5rem 0.8rem; white-space: pre-wrap; }
</style>
</head>
<body>
<h1>{{ page.title }}</h1>
{% macro cell(value) %}
{% if value is mark %}<span class="mark {{ value.tone }}">{{ value.text }}</span>
{%- elif value is sparkline %}<svg width="124" height="18" viewBox="-2 -2 124 18" role="img" \
aria-label="{{ value }}"><path d="M0 7H120" stroke="#ccc"/>
{% for colour, points in value.drawn(120, 14) %}
<polyline points="{{ points }}" fill="none" stroke="{{ colour }}" stroke-width="2" \
stroke-linecap="round"/>{% endfor %}</svg>
{%- else %}{{ show(value) }}{% endif %}
{% endmacro %}
{% for kind, body, caption in page.parts %}
{% if kind == "heading" %}<h2>{{ body }}</h2>
{% elif kind == "subheading" %}<h3>{{ body }}</h3>
{% elif kind == "text" %}<p>{{ body }}</p>
{% elif kind == "lead" %}<p>{% for each in body %}{{ cell(each) }} {% endfor %}</p>
{% elif kind == "note" %}<p class="note">{{ body }}</p>
{% elif kind == "code" %}<pre>{{ body }}</pre>
{% elif kind == "fold" %}<details><summary>{{ body }}</summary>
{% elif kind == "unfold" %}</details>
{% else %}<figure>
{% if kind == "figure" %}<img alt="{{ caption }}" src="data:image/svg+xml;base64,{{ body }}">
{% else %}{% set columns, rows = body %}
<table{% if kind == "compact" %} class="compact"{% endif %}>
<tr>{% for name, numeric in columns.items() %}
<th{% if numeric %} class="number"{% endif %}>{{ name }}</th>{% endfor %}</tr>
{% for row in rows %}<tr>{% for name, numeric in columns.items() %}
<td{% if numeric %} class="number"{% endif %}>{{ cell(row.get(name)) }}</td>{% endfor %}</tr>
{% endfor %}</table>
{% endif %}{% if caption %}<figcaption>{{ caption }}</figcaption>{% endif %}</figure>
{% endif %}{% endfor %}
<footer>Made by Rig {{ version }}.</footer>
</body>
</html>
"""

Rows = Iterable[Mapping[Any, object]]


@dataclass(frozen=True)
class Mark:
    """A few words that stand out, in a table's cell or a page's lead."""

    text: str
    tone: Literal["good", "bad", "unsure"]

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Sparkline:
    """A curve in a table's cell. Each line is a colour and its points, with x and y from 0 to 1."""

    lines: Sequence[tuple[str, Sequence[tuple[float, float]]]]

    def __str__(self) -> str:
        return " ".join(f"{y:.2f}" for _, points in self.lines for _, y in points)

    def drawn(self, width: int, height: int) -> Iterator[tuple[str, str]]:
        """Each line's colour and its points for SVG. The first comes twice, so a lone one shows."""
        for colour, points in self.lines:
            places = (f"{x * width:.1f},{(1 - y) * height:.1f}" for x, y in [*points[:1], *points])
            yield colour, " ".join(places)


@dataclass(frozen=True)
class Attachment:
    """What can be saved beside a page: an SVG figure, a table's rows, or plain text."""

    content: bytes | list[Mapping[Any, object]] | str
    about: str


class Page:
    """Add parts from top to bottom, then `write`. A part that has a `name` is also attached."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.parts: list[tuple[str, object, str]] = []
        self.attachments: dict[str, Attachment] = {}  # by the name of its file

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

    def lead(self, *words: str | Mark) -> None:
        """A paragraph in which some words stand out."""
        self.parts.append(("lead", words, ""))

    @contextmanager
    def folded(self, summary: str) -> Iterator[None]:
        """What is added inside is hidden until the reader clicks on `summary`."""
        self.parts.append(("fold", summary, ""))
        try:
            yield
        finally:
            self.parts.append(("unfold", "", ""))

    def table(
        self,
        rows: Rows,
        caption: str = "",
        *,
        name: str = "",
        fold: str = "",
        compact: bool = False,
    ) -> None:
        """Each row maps headings to values. For a pandas table, pass `.to_dict("records")`.

        With `fold`, a long table is hidden behind those words.
        """
        rows = list(rows)
        if not rows:
            return
        long = fold and len(rows) > LONG_TABLE
        with self.folded(f"{fold} ({len(rows):,} rows)") if long else nullcontext():
            if name:
                caption += f" [{self.numbers(name, rows, caption or fold)}]"
                if len(rows) > MOST_ROWS:
                    rows, caption = rows[-MOST_ROWS:], f"The last {MOST_ROWS:,} rows. {caption}"
            kind = "compact" if compact else "table"
            self.parts.append((kind, (numeric_columns(rows), rows), caption))

    def numbers(self, name: str, rows: Rows, about: str) -> str:
        """Attach a table without showing it. Returns the name of its file."""
        return self.attach(name, ".csv", Attachment(list(rows), about))

    def attach(self, name: str, suffix: str, attachment: Attachment) -> str:
        """Returns the name of its file, which is safe on any system whatever `name` holds."""
        stem = re.sub("[^a-z0-9_]+", "-", name.lower()).strip("-")[-80:]
        files = (f"{stem}-{number}{suffix}" if number > 1 else stem + suffix for number in count(1))
        file = next(each for each in files if each not in self.attachments)
        self.attachments[file] = attachment
        return file

    @contextmanager
    def figure(
        self,
        caption: str,
        columns: int = 1,
        rows: int = 1,
        height_in: float = 3.0,
        *,
        name: str = "",
        numbers: Rows = (),
    ) -> Iterator[list["Axes"]]:
        """Yield a grid of axes to draw on, row by row. `height_in` is that of one row.

        Axes that are left empty are hidden. `numbers` are what a named figure shows.
        """
        import matplotlib
        from matplotlib.figure import Figure

        with matplotlib.rc_context(_STYLE):
            figure = Figure(figsize=(11, height_in * rows), layout="constrained")
            panels = list(figure.subplots(rows, columns, squeeze=False).flat)
            yield panels
            for axes in panels:
                if not (axes.has_data() or axes.get_title("left")):
                    axes.set_axis_off()
            svg = _as_svg(figure)
        if name:
            picture = self.attach(name, ".svg", Attachment(svg, caption))
            caption += f" [{picture}, {self.numbers(name, numbers, f'The numbers of {picture}.')}]"
        self.parts.append(("figure", base64.b64encode(svg).decode(), caption))

    def html(self) -> str:
        jinja = jinja2.Environment(autoescape=True, trim_blocks=True)
        jinja.tests["mark"] = lambda value: isinstance(value, Mark)
        jinja.tests["sparkline"] = lambda value: isinstance(value, Sparkline)
        return jinja.from_string(_TEMPLATE).render(page=self, show=show, version=__version__)

    def write(self, path: Path, *, replace: bool = False) -> None:
        with whole_file(path, replace=replace) as scratch:
            scratch.write_text(self.html(), encoding="utf-8")


def _as_svg(figure: "Figure") -> bytes:
    svg = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return inert(svg.getvalue()).encode(errors="replace")  # XML cannot hold a control code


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
