import base64
import re

import pytest

from rig.analysis.reports.page import Page
from rig.errors import InputError
from rig.text import text_table

NAME = '<b>"$\\x$'


def test_users_text_stays_text_everywhere():
    page = Page(NAME)
    for add in (page.heading, page.subheading, page.text, page.note, page.code):
        add(NAME)
    page.table([{NAME: NAME}], NAME)
    with page.figure(NAME) as (axes,):
        axes.set_title(NAME)
    assert "<b>" not in page.html()
    assert page.html().count("&lt;b&gt;&#34;") == 12


def test_a_page_holds_its_figures_and_links_to_nothing():
    page = Page("t")
    with page.figure("two", columns=2) as (left, _):
        left.plot([1, 2])
    (source,) = re.findall(r'(?:src|href)="([^"]*)"', page.html())
    assert b"#0072b2" in base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))


def test_a_page_does_not_overwrite_unless_told(tmp_path):
    path = tmp_path / "page.html"
    Page("first").write(path)
    with pytest.raises(InputError, match="already exists"):
        Page("second").write(path)
    Page("third").write(path, replace=True)
    assert "<h1>third</h1>" in path.read_text(encoding="utf-8")


def test_a_text_table_aligns_numbers_and_marks_gaps():
    rows = [{"name": "a", "n": 12345}, {"name": "bb", "n": float("nan"), "x": 0.123456}]
    assert text_table(rows).splitlines() == [
        "name       n       x",
        "a     12,345       –",
        "bb         –  0.1235",
    ]
