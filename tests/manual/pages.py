"""The examples in the manual and the README. A block with a title is a file of that name."""

import re
import shlex
import textwrap
import tomllib
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from tests.task.bench import install_schedules

ROOT = Path(__file__).parents[2]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
_FENCE = re.compile(r'^ *```(\w*)(?: title="(.*?)")?\n(.*?)^ *```', re.MULTILINE | re.DOTALL)
_SHELLS = ("sh", "console", "powershell", "")


@dataclass(frozen=True)
class Command:
    """One `rig` command, and the lines that the page shows it printing."""

    line: str
    shown: tuple[str, ...] = ()

    @property
    def words(self):
        """Its arguments, without a remark, a pipe or a redirection."""
        words = shlex.split(self.line, comments=True)[1:]
        return list(takewhile(lambda word: word not in ("|", ">", "&&"), words))


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    title: str | None
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def commands(self):
        if self.language not in _SHELLS:
            return []
        text = re.sub(r"\\\n *", "", self.text)
        if self.language == "console":
            parts = [part.splitlines() for part in re.split(r"(?m)^\$ ", text)[1:]]
            return [Command(line, tuple(shown)) for line, *shown in parts if line[:4] == "rig "]
        return [Command(line) for line in re.findall(r"(?m)(?:^|&& )(rig .*)", text)]


def blocks_of(*pages):
    return [
        Block(
            page,
            PAGES[page].count("\n", 0, found.start()) + 1,
            found[1],
            found[2],
            textwrap.dedent(found[3]),
        )
        for page in pages
        for found in _FENCE.finditer(PAGES[page])
    ]


def files_of(*pages):
    return {block.title: block.text for block in blocks_of(*pages) if block.title}


def work_among_files(pages, folder, monkeypatch):
    """Write the pages' files to a folder and go there, with their own schedule installed."""
    files = files_of(*pages)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    if "drift.py" in files:
        (project,) = (block.text for block in blocks_of(*pages) if block.language == "toml")
        points = tomllib.loads(project)["project"]["entry-points"]["rig.schedules"]
        install_schedules(folder, monkeypatch, "drift", files["drift.py"], points)
    monkeypatch.chdir(folder)


def prose_of(page):
    """The page, with each block emptied."""
    return _FENCE.sub(lambda found: found[0].split("```")[0] + "BLOCK", PAGES[page])


def mentions_in(page):
    """The commands that stand within a page's sentences and tables."""
    spans = re.findall(r"`([^`]+)`", prose_of(page))
    return [Command(" ".join(span.split())) for span in spans if re.match(r"rig\s", span)]
