import random
from itertools import combinations
from xml.etree import ElementTree

import pytest
from matplotlib.image import imread
from matplotlib.path import Path as Outline
from matplotlib.transforms import Bbox

from rig.task.check import load_task
from rig.task.diagram.picture import diagram_svg, picture
from tests.task.bench import WAIT, rig_command, task_of
from tests.task.mutations import PROTOCOLS


def tangle(seed):
    draws, names = random.Random(seed), [*(f"s{n}" for n in range(9)), "end"]
    lines = [
        f"  s{n}: {{on: {{left.in: {draws.choice(names)}, right.in: {draws.choice(names)}}}, "
        f"after: {{1 s: {names[n + 1]}}}}}"
        for n in range(9)
    ]
    return task_of("states:\n" + "\n".join(lines))


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg) if each.tag.endswith("text")]


@pytest.mark.parametrize("source", [*PROTOCOLS, *range(5)], ids=lambda s: getattr(s, "stem", s))
def test_nothing_overlaps_and_every_step_has_its_arrow(source):
    task = tangle(source) if isinstance(source, int) else load_task(source)
    drawn = picture(task)
    frames = {each.state: Bbox.from_bounds(*each[1:5]) for each in drawn.frames}
    words = [Bbox.from_bounds(x, y - 10, 7.2 * len(text), 13) for x, y, text, *_ in drawn.labels]
    page = Bbox.from_bounds(0, 0, drawn.width, drawn.height)
    assert Bbox.union([page, *frames.values(), *words]).bounds == page.bounds
    assert not any(a.overlaps(b) for a, b in combinations(frames.values(), 2))
    assert not any(a.overlaps(b) for a, b in combinations(words, 2))

    def state_at(point):
        return next(name for name, frame in frames.items() if frame.padded(0.1).contains(*point))

    steps = {(n, to) for n, s in task.states.items() for w in s.ways for to in w.target.kind.words}
    assert {(state_at(curve[0]), state_at(head[0])) for curve, head in drawn.arrows} == steps
    for curve, _ in drawn.arrows:
        line = Outline(curve, [Outline.MOVETO, *[Outline.CURVE4] * (len(curve) - 1)])
        obstacles = [*(frame.padded(-1) for frame in frames.values()), *words]
        assert not any(line.intersects_bbox(each, filled=False) for each in obstacles)


def test_diagram_speaks_in_the_authors_words():
    shown = texts(diagram_svg(load_task("go_no_go")))
    wanted = {"after quiet if go", "after quiet if not go", "output: tone", "outcome = miss"}
    assert wanted <= set(shown)


def test_authors_text_stays_text():
    about = 'about: "<script>&amp; \\x01 </text>"\n'
    assert "<script>&amp;   </text>" in texts(diagram_svg(task_of(about + WAIT)))


def test_qt_draws_it_and_finds_each_state():
    svg = pytest.importorskip("PyQt5.QtSvg", exc_type=ImportError)
    task = load_task("vi")
    renderer = svg.QSvgRenderer(diagram_svg(task).encode())
    assert renderer.isValid()
    assert all(renderer.boundsOnElement(f"state-{name}").width() > 40 for name in task.states)


@pytest.mark.slow
def test_command_saves_each_format_and_overwrites_only_when_told(tmp_path, capsys, monkeypatch):
    def diagram(*words):
        return rig_command(capsys, monkeypatch, "diagram", "vi", *words)[0]

    monkeypatch.chdir(tmp_path)
    assert [diagram(), diagram(), diagram("--replace")] == [0, 2, 0]
    assert [diagram("--out", name) for name in ("a b.PNG", "a.pdf", "a.gif")] == [0, 0, 2]
    assert "hold_still" in texts((tmp_path / "vi.svg").read_text(encoding="utf-8"))
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    pixels = imread(tmp_path / "a b.PNG")
    assert pixels.shape[1] > 800 and 0.005 < (pixels[..., 0] < 0.5).mean() < 0.1


def test_a_light_that_is_switched_off_is_written_as_off():
    lights = "{left: false, center: true, right: 50 %}"
    task = task_of(f"states:\n  dim: {{light: {lights}, after: {{1 s: end}}}}")
    assert "light: left off, center, right at 50 %" in " ".join(
        each.strip() for each in texts(diagram_svg(task))
    )


def test_a_group_is_drawn_as_empty_only_when_all_of_it_is():
    task = task_of(
        "groups: {sides: [left, right]}\n"
        "states:\n"
        "  wait: {on: {sides.in: leave}}\n"
        "  leave: {on: {sides.empty: rest}}\n"
        "  rest: {after: {1 s: end}}\n"
    )
    assert {"left.in", "right.in", "left.empty and right.empty"} <= set(texts(diagram_svg(task)))
