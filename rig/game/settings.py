"""A game file: which protocol is played, and all that the player is told and asked. No Qt."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from rig import shipped
from rig.errors import InputError
from rig.lab.storage.folder import LabFolder
from rig.task.check import load_task
from rig.task.task import Task
from rig.yamlfile import Document, FileProblems, Section, Text, read_yaml

GAME_FILE = "game.yaml"
NEEDED_COLUMNS = ("block", "choice")  # the notice counts the one, and the picture shows the other
WALK = "walk"  # the state in which the gate opens and the player walks through it
_NO_WATER_LIMIT = {"stop.water": "10000 mL"}  # apples are not rationed

Line = Annotated[Text, Field(min_length=1, max_length=300)]
Passage = Annotated[Text, Field(min_length=1, max_length=20_000)]
Whole = Annotated[int, Field(ge=-(10**9), le=10**9)]


class Question(Section):
    ask: Passage
    choices: list[Line] | None = Field(None, min_length=2, max_length=30)
    number: list[Whole] | None = None

    @model_validator(mode="after")
    def _answerable(self) -> "Question":
        if self.choices is not None and self.number is not None:
            raise ValueError("give 'choices' or 'number', not both")
        if self.choices and len(set(self.choices)) < len(self.choices):
            raise ValueError("two of its choices are the same")
        if self.number is not None and (len(self.number) != 2 or self.number[0] > self.number[1]):
            raise ValueError("write 'number' as [least, most]")
        return self


class Words(Section):
    """The rest of what is on the screens, so that a game can be translated."""

    start: Line = "Start (Enter)"
    quit: Line = "Quit (Escape)"
    hold: Line = "Hold the space bar"
    choose: Line = "Pick a tree:  ←  or  →"
    apple: Line = "An apple!"
    no_apple: Line = "No apple"
    paused: Line = "Paused"
    away: Passage = "The game is waiting, because another window came to the front."
    play_on: Line = "Play on (Enter)"
    enough: Line = "That is enough"
    stop: Line = "Stop playing (Escape)"
    questions: Line = "A few questions"
    optional: Passage = "You may skip any of them."
    number: Line = "A whole number:"
    finish: Line = "Finish"
    thanks: Line = "Thank you"
    goodbye: Passage = "The game is over. You can close this window."
    fault: Line = "Something went wrong"
    tell: Passage = "Please show this to whoever is running the experiment:"
    close: Line = "Close (Enter)"


class GameFile(Section):
    format: Literal[1]
    protocol: Line = "apple_game"
    title: Line = "The orchard"
    instructions: Passage
    blocks: int = Field(6, ge=1)
    notice: Passage
    questions: dict[str, Question] = Field(default_factory=dict, max_length=100)
    words: Words = Field(default_factory=Words)


@dataclass(frozen=True)
class Game:
    file: GameFile
    text: str
    task: Task

    @property
    def walk_s(self) -> float:
        """How long the player walks between the gate and the choice; 0 if there is no such walk."""
        state = self.task.states.get(WALK)
        return float(state.delay.span[0]) if state and state.delay else 0.0


def is_game_file(document: Document) -> bool:
    keys = {key.casefold() for key in document.data}
    return bool(keys & {"instructions", "notice", "questions"}) and not keys & {"states", "stages"}


def check_game(path: Path, lab: LabFolder | None = None) -> None:
    """Raises `FileProblems`, for the game's protocol too."""
    load_game(path, lab)


def find_game(lab: LabFolder) -> Path:
    """The lab's own game file if it has one, else Rig's."""
    own = lab.path / GAME_FILE
    return own if own.exists() else shipped.CONFIGS / GAME_FILE


def load_game(
    path: Path, lab: LabFolder | None = None, overrides: Mapping[str, str] | None = None
) -> Game:
    """Its protocol is sought beside it, then in the lab, then among Rig's."""
    document = read_yaml(path)
    file = document.validate(GameFile)

    def refusal(message: str) -> FileProblems:
        return FileProblems([document.problem(("protocol",), message)])

    beside = path.parent / file.protocol
    protocol = beside if beside.suffix.lower() in (".yaml", ".yml") else file.protocol
    folders = [path.parent, (lab or LabFolder(path.parent)).protocols]
    try:
        # Always Rig's own box: a lab's may be wired otherwise, and the keys are not.
        task = load_task(protocol, "default", None, folders, board="")
    except FileProblems:
        raise
    except InputError as error:
        raise refusal(str(error)) from None
    if missing := [name for name in NEEDED_COLUMNS if name not in task.columns]:
        raise refusal(f"the game needs a '{missing[0]}' for each trial; {file.protocol} has none")
    settings = {**_NO_WATER_LIMIT, **(overrides or {})}
    return Game(file, document.text, load_task(protocol, "default", settings, folders, board=""))
