"""Every `rig` command and YAML example on every page.

A block of commands runs in this process, in a fresh copy of one lab. A command that cannot run
there is listed in `ONLY_PARSED`, and still goes through the real parser. A YAML block goes through
`rig check`, and a protocol is also simulated.
"""

import re
import shutil

import pytest
import typer.main
import yaml

from rig.cli import app
from tests.manual.pages import PAGES, blocks_of, mentions_in, prose_of, work_among_files
from tests.manual.reader import Reader, stock

ONLY_PARSED = {
    "needs a person": r"gui|game|calibrate speaker",
    "needs hardware": r"firmware|doctor --acceptance|.*--feeder|calibrate feeder|trace",
    "needs a server": r"colony|sync|serve|test-alert|.*--scheduler",
    "needs a second process": r"emulate|.*--detach|.*--box box9",
    "needs the reader's own files": r"align|fit \S+(\.csv|/people)|.*my_night",
    "needs a wrong clock": r"clock --",
    "takes minutes": r"nightly|recover|agents|.*--hierarchical|.*--trials 50000",
}
WALKS = ("first-mouse.md", "from-bpod.md")  # one block follows from another, from a new box on
MAY_FIND_FAULT = r"welfare|water --due|doctor|check slips"  # and so exit with 1
SLOW = r"fit|report|compare|export|flush --all --time|simulate|calibrate (check|pulse|--box)"

BLOCKS = blocks_of(*PAGES)
YAML = [block for block in BLOCKS if block.language == "yaml"]
RIG = typer.main.get_command(app)


def matches(pattern, command):
    return bool(re.match(pattern, " ".join(command.words)))


def runs(command):
    return not any(matches(pattern, command) for pattern in ONLY_PARSED.values())


def scripts():
    """Each run of commands that starts from a fresh lab."""
    groups = [blocks_of(page) for page in WALKS]
    groups += [[block] for block in BLOCKS if block.page not in WALKS]
    for blocks in groups:
        if commands := [each for block in blocks for each in block.commands if runs(each)]:
            marks = [pytest.mark.slow] * any(matches(SLOW, each) for each in commands)
            yield pytest.param(blocks[0].page, commands, id=str(blocks[0]), marks=marks)


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("manual") / "lab")
    return folder


@pytest.fixture
def reader(stocked, page, tmp_path, capsys, monkeypatch):
    """In a folder that has the page's files."""
    work_among_files([page], tmp_path, monkeypatch)
    shutil.copy(stocked / "curriculum.yaml", tmp_path)
    return Reader(shutil.copytree(stocked, tmp_path / "lab"), capsys, monkeypatch)


@pytest.mark.parametrize(("page", "commands"), list(scripts()))
def test_commands_run_and_print_what_the_page_shows(reader, page, commands):
    if page in WALKS:
        shutil.rmtree(reader.lab.folder.boxes)
    for command in commands:
        status, out, err = reader.follow(command)
        assert status in (0, int(matches(MAY_FIND_FAULT, command))), (command.line, out, err)
        lines = iter(out.splitlines())
        for wanted in command.shown:
            pattern = ".*".join(map(re.escape, wanted.strip().split("...")))
            assert any(re.fullmatch(pattern, line.strip()) for line in lines), (wanted, out)
        if page in WALKS and command.line.startswith("rig box add box1"):
            reader.add_to_box("".join(each.text for each in blocks_of(page) if is_for_box(each)))


def is_for_box(block):
    return block.text.startswith("# in the box file")


def resolved(words):
    """The command that the first words name, and the rest of them."""
    command = RIG
    while words and not words[0].startswith("-") and hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


@pytest.mark.parametrize("page", PAGES)
def test_commands_that_cannot_run_here_are_parsed(page):
    for each in (each for block in blocks_of(page) for each in block.commands if not runs(each)):
        command, words = resolved(each.words)
        assert command.make_context("rig", words).params, each.line


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_options_that_a_sentence_names_exist(page):
    for each in mentions_in(page):
        command, words = resolved(each.words)
        known = {"--help", "--", *(name for one in command.params for name in one.opts)}
        assert {word for word in words if word.startswith("--")} <= known, each.line


@pytest.mark.parametrize(
    ("page", "block"), [(each.page, each) for each in YAML], ids=map(str, YAML)
)
def test_yaml_passes_the_check_and_a_protocol_runs(reader, block, tmp_path):
    keys, name = yaml.safe_load(block.text), block.title or "example.yaml"
    if "jobs" in keys:  # a GitHub workflow, of which only the commands are Rig's
        (line,) = re.findall(r"run: rig (.*)", block.text)
        command, words = resolved(line.split())
        assert command.make_context("rig", words).params
        return
    if not block.title:  # it may be a few lines of a file
        start = "" if "format" in keys else "format: 1\n"
        (tmp_path / name).write_text(start + block.text, encoding="utf-8")
    status, out, err = reader.rig("check", name)
    assert status == int(name == "slips.yaml"), out + err
    if ": a protocol" in out:
        status, out, err = reader.rig(
            "simulate", name, "--trials", 5, "--seed", 1, "--mouse", "expert"
        )
        assert status == 0 and re.search(r"Ended \((trials|food)\)", out), out + err


def test_every_reason_for_not_running_is_still_needed():
    commands = [each for block in BLOCKS for each in block.commands]
    for reason, pattern in ONLY_PARSED.items():
        assert any(matches(pattern, each) for each in commands), reason


@pytest.mark.parametrize("page", PAGES)
def test_what_belongs_to_a_list_item_is_indented_by_four(page):
    """With less, the site ends the list there, and numbers the next item 1."""
    assert not re.findall(r"\n\n {1,3}\S.*|\n {1,3}- .*", prose_of(page))
