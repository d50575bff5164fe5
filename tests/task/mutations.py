"""Seeded slips of the hand in a file: a token or a line deleted, repeated, swapped or retyped."""

import random
import re
from dataclasses import dataclass

from rig import shipped
from rig.boards.profiles import NAMED_BOARDS
from rig.errors import InputError
from rig.sim.animals.catalogue import load_animal
from rig.sim.simulate import with_animal
from rig.task.check import load_task
from rig.task.diagram.picture import diagram_svg
from rig.yamlfile import FileProblems

_TOKEN = re.compile(r"[\w.]+|[^\w\s]")
_STRANGERS = re.findall(
    r"\S+",
    """0 -1 1e9 0.00001 007 1,5 true none null forever trial end [] {} '' s uL Hz % ( ) [ ] { } : ,
    - * / # & ! | > é left.empty center.occupied right.out a.b previous(trial,1) recent(trial,3)
    uniform(0,1) first(left.in) then after water record start if""",
)
PROTOCOLS = sorted(shipped.PROTOCOLS.glob("*.yaml"))


def mutate(text, draws):
    """The text with one slip, and the slip's line."""
    lines = text.splitlines()
    at = draws.choice([n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")])
    line, kind = lines[at], draws.randrange(14)
    tokens = list(_TOKEN.finditer(re.sub(r"about:.*|#.*", "", line) or line))
    token, other = (draws.choice(tokens or [re.match(".*", line)]) for _ in "ab")
    word, place = token[0], draws.randrange(len(token[0]))
    if kind == 0:
        del lines[at]
    elif kind == 1:
        lines.insert(draws.choice([at, draws.randrange(len(lines))]), line)
    elif kind == 2:
        to = draws.choice([at - 1, draws.randrange(len(lines))])
        lines[at], lines[to] = lines[to], line
    elif kind == 3:
        lines[at] = draws.choice([" " + line, "  " + line, line[1:], line[2:], "\t" + line])
    else:
        alike = [each for each in _TOKEN.findall(text) if ("." in each) == ("." in word)]
        new = draws.choice(
            [
                "",
                f"{word} {word}",
                other[0],
                word.swapcase(),
                word[:place] + word[place + 1 :],
                word[:place] + word[place:][1::-1] + word[place + 2 :],
                *draws.choices(_STRANGERS, k=3),
                *draws.choices(alike, k=4),
            ]
        )
        lines[at] = line[: token.start()] + new + line[token.end() :]
    return "\n".join(lines) + "\n", at + 1


@dataclass
class Verdict:
    text: str
    line: int
    problems: list
    ending: dict | None = None  # of a short session, if the check passed


def judge(original, seed, folder):
    """Check one mutant of a protocol and, if it passes, draw it and run it on that board."""
    draws = random.Random(seed)
    text, line = mutate(original.read_text(encoding="utf-8"), draws)
    path, board = folder / f"mutant{seed}.yaml", draws.choice(list(NAMED_BOARDS))
    path.write_text(text, encoding="utf-8")
    try:
        task = load_task(
            path, overrides={"stop.trials": "4", "stop.duration": "3 min"}, board=board
        )
    except FileProblems as error:
        return Verdict(text, line, error.problems)
    assert diagram_svg(task)
    try:
        animal = load_animal(task.protocol.default("mouse", "dt"))
        simulation = with_animal(task, animal, seed, board=board)
    except InputError:  # the mutant names another animal, which only `rig check` looks at
        return Verdict(text, line, [])
    return Verdict(text, line, [], simulation.run(folder / f"session{seed}").as_json())
