"""Typed text stays text in a terminal."""

import json
import sys
import unicodedata

import pytest

from rig.text import inert, one_line

FORGED = "x\x1b[2J\x9b1m\u202e\r\n2027-01-01 09:00  vet  Approved"


@pytest.mark.parametrize(
    "words",
    [
        ("subject", "move", "V", "vi", "--reason", FORGED),
        ("subject", "move", "V", "vi", "--reason", "ready", "--by", FORGED),
        ("subject", "edit", "V", "--strain", FORGED),
    ],
)
def test_what_was_typed_neither_commands_the_terminal_nor_forges_an_entry(rig, tmp_path, words):
    where = ("--lab", tmp_path / "lab")
    rig("subject", "add", "V", "--virtual", *where)
    out = rig(*words, *where).out + rig("subject", "show", "V", *where).out
    assert r"x\u001b[2J" in out
    assert all(line.isprintable() for line in out.split("\n"))
    assert "\n2027-01-01 09:00  vet" not in out


@pytest.mark.parametrize("words", [("subject", "show"), ("check",), ("tables",), ("simulate",)])
def test_no_error_passes_a_control_code_on(rig, words):
    said = rig(*words, "x\x1b[2J", status=2)
    assert r"x\u001b[2J" in said.out + said.err
    assert "\x1b" not in said.out + said.err


def test_every_control_code_is_spelt_out_and_json_keeps_its_meaning():
    codes = map(chr, range(sys.maxunicode // 16))
    text = "".join(each for each in codes if unicodedata.category(each) in ("Cc", "Zl", "Zp"))
    assert one_line(text).isprintable()
    assert json.loads(inert(json.dumps(text, ensure_ascii=False))) == text
    assert one_line("5 µL, 24 °C, C:\\new, 鼠") == "5 µL, 24 °C, C:\\new, 鼠"
