import re
import unicodedata
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig import shipped
from rig.yamlfile import MAX_BYTES, FileProblems, Seconds, Section, Text, parse_yaml, read_yaml


class Step(Section):
    wait: Seconds
    order: Literal["random", "cycle"] = "random"


class Plan(Section):
    format: Literal[1] = 1
    name: Text = ""
    steps: dict[str, Step] = {}


def problems(text):
    with pytest.raises(FileProblems) as caught:
        parse_yaml(text, "f.yaml").validate(Plan)
    return [(problem.line, problem.message) for problem in caught.value.problems]


def test_scalars_are_read_as_written_and_not_as_yaml_guesses():
    data = parse_yaml("on: no\nid: 007\n3: 10:30\nsmall: 1e-3\nday: 2026-01-05\nq: '1'", "f").data
    assert data == {
        "on": "no",
        "id": "007",
        "3": "10:30",
        "small": 0.001,
        "day": "2026-01-05",
        "q": "1",
    }


SAVED = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "markers": lambda text: f"---\n{text}...\n",
    "no last newline": str.rstrip,
    "trailing blanks": lambda text: re.sub(r"(?m)(?<=[]}:])$", " \t", text),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "quoted format": lambda text: text.replace("format: 1", 'format: "1"'),
}


@pytest.mark.parametrize("how", SAVED)
def test_every_shipped_file_reads_the_same_however_it_is_saved(how, tmp_path):
    saved = tmp_path / "my données.yaml"
    for path in [*shipped.PROTOCOLS.glob("*.yaml"), *shipped.CONFIGS.rglob("*.yaml")]:
        saved.write_bytes(SAVED[how](path.read_text(encoding="utf-8")).encode())
        document = read_yaml(saved)
        assert (document.data, document.problems) == (read_yaml(path).data, []), path


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("steps:\n\ta: {wait: 1 s}", 2, "a tab is used"),
        ("steps:\n  a: {wait: 0,4 s}", 2, "comma"),
        ("steps:\n  a:\n    wait: 0,4 s", 3, "comma"),
        ("steps:\n  a: {wait: 4}", 2, "needs a unit"),
        ("steps:\n  a: {wait:4 s}", 2, "space after its colon"),
        ("steps:\n  a: {wait: 1 s\n  b: {wait: 1 s}", 2, "brackets"),
        ("name: x\nsteps\n  a: {wait: 1 s}", 2, "needs a colon"),
        ("steps:\n  a 1 s", 2, "expected 'key: value'"),
        ("steps:\n  a: {wait: 1 s}\nb:\n    wait: 1 s\n  c:\n    wait: 1 s", 3, "indent"),
        ("name: Note: this", 1, "quotes if it is text"),
        ("```yaml\nname: x\n```", 1, "nothing in YAML begins with `"),
        ("name: a\nname: b", 2, "duplicate key 'name'; it is already on line 1"),
        ("name: 1.10", 1, "put it in quotes"),
        ("steps:\n  order: {wiat: 1 s}", 2, "did you mean 'wait'"),
        ("steps:\n  a: {wait: 1 s, order: Cycle}", 2, "did you mean 'cycle'"),
        ("steps:\n  a: {order: cycle}", 2, "'wait' is missing"),
        ("name: x\nformat: 2", 2, "update Rig"),
        ("name: &a x\nsteps: *a", 1, "anchors"),
        ("name: !!python/name:os.getcwd ''", 1, "tags"),
        ("name: a\n---\nname: b", 3, "second YAML document"),
        ("name: é\nsteps: \x07", 2, "control character"),
        ("", 1, "found nothing"),
        pytest.param("name: x\nsteps: " + "[" * 17 + "]" * 17, 2, "16 levels", id="deep"),
        pytest.param("name: " + "[" * 150_000, 1, "16 levels", id="very deep"),
        pytest.param("name: [" + "a," * 20_000 + "]", 1, "20,000 values", id="wide"),
    ],
)
def test_mistake_is_named_once_at_its_line(text, line, cause):
    ((found, message),) = problems(text)
    assert found == line and re.search(cause, message), (found, message)


@pytest.mark.parametrize(
    ("text", "value"), [("[50,150]", [50, 150]), ("[0.1,0.4, 0.5]", [0.1, 0.4, 0.5])]
)
def test_tight_commas_that_are_not_in_doubt_part_numbers(text, value):
    document = parse_yaml(f"a: {text}", "f")
    assert (document.data["a"], document.problems) == (value, [])


def test_decimal_commas_in_a_list_are_reported():
    assert "comma" in parse_yaml("a: [0,1, 0,4]", "f").problems[0].message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"#" * (MAX_BYTES + 1), ":1: the file is larger than the limit"),
        ("a: 1\nb: 2 µL".encode("cp1252"), ":2: the file is not UTF-8"),
        ("a: 1".encode("utf-16"), ":1: the file is not UTF-8"),
    ],
    ids=["large", "cp1252", "utf-16"],
)
def test_unreadable_bytes_are_refused(content, cause, tmp_path):
    (tmp_path / "f.yaml").write_bytes(content)
    with pytest.raises(FileProblems, match=cause):
        read_yaml(tmp_path / "f.yaml")


@given(st.lists(st.sampled_from([*":-[]{},'\"#?|>%@\n\r\t \x85", "a", "1", ": ", "\n  ", "steps"])))
def test_any_text_gives_data_or_problems_at_lines_that_it_has(pieces):
    text = "".join(pieces)
    try:
        assert isinstance(parse_yaml(text, "f").validate(Plan), Plan)
    except FileProblems as error:
        assert error.problems
        assert all(1 <= each.line <= len(text.splitlines()) + 1 for each in error.problems)
