"""Batch foragers: a model's choices on a schedule, with no board and no clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from rig.analysis.fits import kernels
from rig.analysis.fits.likelihood import sets_of
from rig.errors import InputError
from rig.formats.tables.choices import Choices, Floats, Indices, SessionChoices
from rig.models import Model
from rig.models.own import ModelName, load_model

Seed = int | Sequence[int]
MAX_TRIALS = 20_000_000  # held in memory at once
BATCH_TRIALS = 60_000


@dataclass(frozen=True)
class ForagingTask:
    """Blocks of set probabilities, left:right. The default is the paper's task for mice."""

    pairs: Sequence[tuple[float, float]] = ((0.1, 0.4), (0.4, 0.1), (0.25, 0.25))
    block_length: tuple[int, int] = (50, 150)  # uniform, both ends included
    blocks: int = 9
    in_turn: bool = False  # take the pairs in turn from a random first, instead of drawing each
    baited: bool = True  # whether an uncollected bait waits
    reward_sizes: Sequence[float] = ()  # each trial's is drawn from these; without any, it is 1

    def __post_init__(self) -> None:
        if not len(self.pairs) or not all(0.0 <= p <= 1.0 for pair in self.pairs for p in pair):
            raise InputError("a task needs pairs of probabilities from 0 to 1, such as 0.1:0.4")
        if not 1 <= self.block_length[0] <= self.block_length[1] or self.blocks < 1:
            raise InputError("a task needs at least one block, of a length such as 100 or 50-150")
        if not all(0.0 < size < np.inf for size in self.reward_sizes):
            raise InputError("a reward's size must be above 0")
        if self.most_trials > MAX_TRIALS:
            raise InputError(f"a session can have at most {MAX_TRIALS:,} trials")

    @property
    def most_trials(self) -> int:
        return self.blocks * self.block_length[1]

    @classmethod
    def flipping(
        cls, lean: float, rich: float, block: int = 100, trials: int = 1000
    ) -> "ForagingTask":
        """One pair that changes sides every block."""
        return cls(((lean, rich), (rich, lean)), (block, block), max(1, trials // block), True)

    def check_size(self, sessions: int) -> None:
        if not 1 <= sessions <= MAX_TRIALS // self.most_trials:
            raise InputError(f"sessions must be from 1 to {MAX_TRIALS // self.most_trials:,}")

    def batches(self, sessions: int, seed: int) -> list[tuple[int, tuple[int, int]]]:
        """Arguments for `draw` that make up the sessions in pieces that fit the CPU's cache."""
        size = max(1, BATCH_TRIALS // self.most_trials)
        return [(min(size, sessions - at), (seed, at)) for at in range(0, sessions, size)]

    def draw(self, sessions: int, seed: Seed = 0) -> "Schedule":
        self.check_size(sessions)
        rng = np.random.default_rng(seed)
        lengths = rng.integers(*self.block_length, (sessions, self.blocks), endpoint=True)
        pair = rng.integers(len(self.pairs), size=lengths.shape)
        if self.in_turn:
            pair = (pair[:, :1] + np.arange(self.blocks)) % len(self.pairs)
        left, right = np.array(self.pairs, dtype=float)[pair.ravel()].T
        rows = np.repeat([left, right, right - left], lengths.ravel(), axis=1)
        starts = np.cumsum(np.append(0, lengths.sum(1)), dtype=np.int64)
        luck = int(rng.integers(2**31))
        sizes = None
        if len(self.reward_sizes):
            sizes = rng.choice(np.array(self.reward_sizes, dtype=float), rows.shape[1])
        return Schedule(rows, starts, luck, self.baited, sizes)


MOUSE_TASK = ForagingTask()
HUMAN_GAME = ForagingTask(((0.1, 0.4), (0.4, 0.1)), (20, 30), 10)


@dataclass(frozen=True, eq=False)
class Schedule:
    """Sessions of a task with all their luck drawn, so that foragers can meet the same ones."""

    rows: Floats  # the set probabilities left and right, and the stimulus, by trial
    starts: Indices
    seed: int
    baited: bool = True
    sizes: Floats | None = None  # of each trial's reward, if they differ

    @classmethod
    def of_stimuli(cls, stimulus: Floats, seed: int = 0) -> "Schedule":
        """A perceptual task from `stimulus[session, trial]`: its sign is the side that pays."""
        sessions, trials = np.atleast_2d(stimulus).shape
        flat = np.ravel(stimulus)
        rows = np.array([flat <= 0, flat > 0, flat], dtype=float)
        return cls(rows, np.arange(sessions + 1, dtype=np.int64) * trials, seed, baited=False)

    @cached_property
    def _logistic_draws(self) -> kernels.Draws:
        draws = np.random.default_rng(self.seed).random(self.rows.shape, np.float32)
        # Choosing right when the drive beats logistic noise is the softmax, with its logarithm
        # taken out of the loop. The tiny offset keeps a draw of 0 finite.
        noise, rest = draws[2], 1.0 - draws[2]
        noise += 1e-30
        noise /= rest
        np.log(noise, out=noise)
        return draws

    @cached_property
    def _normal_draws(self) -> kernels.Draws:
        rng, count = np.random.default_rng(self.seed), self.rows.shape[1]
        return np.array(
            [rng.random(count), rng.random(count), rng.standard_normal(count)], np.float32
        )

    def play(
        self, model: ModelName, parameters: Mapping[str, float] | None = None
    ) -> "ForagingRun":
        model = load_model(model)
        return self.play_vector(model, sets_of(model, model.values(parameters))[0])

    def play_vector(
        self, model: Model, vector: Floats, room: Floats | None = None
    ) -> "ForagingRun":
        """`room`, of at least three numbers a trial, holds the run until it is used again.

        Asking the operating system for new memory costs as much as playing the trials.
        """
        draws = self._normal_draws if model.probit else self._logistic_draws
        size = self.rows.size
        out = (np.empty(size) if room is None else room[:size]).reshape(self.rows.shape)
        sees_chances = model.sees == "true chances"
        sizes = self.sizes
        if sizes is None:
            sizes = np.ones(len(out[0]) if model.sized else 0)
        state = kernels.forager(model)(
            vector, self.rows, draws, sizes, self.starts, self.seed, self.baited, sees_chances, out
        )
        return ForagingRun(model, self, out[0], out[1], out[2], state)

    def totals(self, values: Floats) -> Floats:
        """The sum over each session of a value that every trial has."""
        return np.add.reduceat(values, self.starts[:-1])

    @cached_property
    def oracle_rewards(self) -> Floats:
        """What the Oracle expects to collect in each session."""
        return self.totals(self.play("oracle").chance)


@dataclass(frozen=True, eq=False)
class ForagingRun:
    """What a forager did, by trial."""

    model: Model
    schedule: Schedule
    choice: Floats
    rewarded: Floats
    chance: Floats  # that the chosen side would pay
    last_state: Any

    def regret(self) -> Floats:
        """Each session's expected rewards short of the Oracle's, per 1,000 trials (Eq 72)."""
        schedule = self.schedule
        lost = schedule.oracle_rewards - schedule.totals(self.chance)
        return 1000.0 * lost / np.diff(schedule.starts)

    def switch_rate(self) -> Floats:
        """The share of each session's trials, after its first, on which the side changed."""
        starts = self.schedule.starts
        switched = np.append(False, self.choice[1:] != self.choice[:-1])
        switched[starts[:-1]] = False
        switches: Floats = np.add.reduceat(switched, starts[:-1], dtype=np.int32)
        rates: Floats = switches / np.maximum(np.diff(starts) - 1, 1)
        return rates

    def choices(self, subject: str | None = None, first_number: int = 1) -> Choices:
        columns = {"choice": self.choice.astype(np.int8), "rewarded": self.rewarded.astype(np.int8)}
        left, right, stimulus = self.schedule.rows
        perceptual = self.model.sees == "stimulus"
        others = {"stimulus": stimulus} if perceptual else {"p_left": left, "p_right": right}
        if self.schedule.sizes is not None:
            others["reward_size"] = self.schedule.sizes * self.rewarded
        elif self.model.sized:
            others["reward_size"] = self.rewarded
        return Choices(
            tuple(
                SessionChoices(
                    subject or self.model.name,
                    str(number),
                    {name: values[first:end] for name, values in (columns | others).items()},
                    simulated=True,
                )
                for number, (first, end) in enumerate(
                    pairwise(self.schedule.starts.tolist()), first_number
                )
            )
        )


def forager(model: ModelName) -> Model:
    model = load_model(model)
    if model.sees == "stimulus":
        raise InputError(f"model {model.name} judges a stimulus, and a foraging task has none")
    return model


def simulate(
    model: ModelName = "dt",
    parameters: Mapping[str, float] | None = None,
    task: ForagingTask = MOUSE_TASK,
    sessions: int = 1,
    seed: int = 0,
    subject: str | None = None,
) -> Choices:
    """Virtual sessions, ready for any analysis; `.table()` gives them as a pandas table."""
    task.check_size(sessions)
    model = forager(model)
    found: list[SessionChoices] = []
    for batch in task.batches(sessions, seed):
        found += task.draw(*batch).play(model, parameters).choices(subject, len(found) + 1).sessions
    return Choices(tuple(found))
