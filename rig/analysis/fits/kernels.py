"""The loops over trials that run a model's three functions, compiled once for each model."""

import math
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numba.core.errors import NumbaError
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import NDArray

from rig.analysis.fits.compiled import compiled
from rig.errors import InputError
from rig.formats.tables.choices import Codes, Floats, Indices
from rig.models import Model
from rig.models.baiting import bait, chance

Kernel = Callable[..., Any]
Draws = NDArray[np.float32]  # ample for a coin toss, and twice as quick to make
_as_tuple: Any = to_fixed_tuple
_MOST_KERNELS = 256
_BLOCK = 512  # trials scored at a time, so that their slopes stay in the processor's cache
_LOG_ROOT_TWO_PI = 0.5 * math.log(2.0 * math.pi)


def replayer(model: Model) -> Kernel:
    """`replay` for a model: the drive before each recorded choice, for each set of parameters."""
    return _kernel(_replayer, model)


def forager(model: Model) -> Kernel:
    """`forage` for a model: makes its choices on a schedule, and returns its last state."""
    return _kernel(_forager, model)


def _kernel(make: Callable[..., Kernel], model: Model) -> Kernel:
    outcome = _size_of_reward if model.sized else _whether_rewarded
    try:
        return make(model.start, model.drive, model.learn, outcome, len(model.table) or 1)
    except NumbaError as error:
        lines = [line.strip() for line in str(error).splitlines()]
        causes = [line for line in lines if re.match("Untyped|Cannot|Unknown|Use of|File ", line)]
        raise InputError(
            f"model {model.name} cannot be compiled; its functions must keep to the Python that "
            f"numba knows, and its state to one type: {' '.join(causes[:2] or lines[:2])}"
        ) from error


def _whether_rewarded(rewarded: int, sizes: Floats, trial: int) -> int:
    return int(rewarded)


def _size_of_reward(rewarded: int, sizes: Floats, trial: int) -> Any:
    return sizes[trial] if rewarded else 0.0


@lru_cache(_MOST_KERNELS)
def _replayer(start: Kernel, drive: Kernel, learn: Kernel, outcome: Kernel, size: int) -> Kernel:
    def replay(
        sets: Floats,
        choice: Codes,
        rewarded: Codes,
        sizes: Floats,  # of the rewards; read only for a model that takes them
        stimulus: Floats,
        starts: Indices,
        out: Floats,
    ) -> None:
        for row in range(len(sets)):
            parameters = _as_tuple(sets[row], size)
            for session in range(len(starts) - 1):
                state = start(parameters, 0)
                for trial in range(np.uint64(starts[session]), np.uint64(starts[session + 1])):
                    out[row, trial] = drive(state, parameters, stimulus[trial])
                    reward = outcome(rewarded[trial], sizes, trial)
                    state = learn(state, parameters, int(choice[trial]), reward)

    return compiled(replay, "f8[2] i1[1] i1[1] f8[1] f8[1] i8[1] out[2]")


@lru_cache(_MOST_KERNELS)
def _forager(start: Kernel, drive: Kernel, learn: Kernel, outcome: Kernel, size: int) -> Kernel:
    def forage(
        vector: Floats,
        schedule: Floats,  # rows: the set probabilities left and right, and the stimulus
        draws: Draws,  # rows: uniform for the baits left and right, and the chooser's noise
        sizes: Floats,
        starts: Indices,
        seed: int,
        baits_wait: bool,
        sees_chances: bool,
        out: Floats,  # rows: choice, reward, and the chance that the chosen side had of paying
    ) -> Any:
        parameters = _as_tuple(vector, size)
        state = start(parameters, seed)
        for session in range(len(starts) - 1):
            state = start(parameters, seed + session)
            left, right, chance_left, chance_right = False, False, 0.0, 0.0
            for trial in range(np.uint64(starts[session]), np.uint64(starts[session + 1])):
                left = bait(left, schedule[0, trial], draws[0, trial])
                right = bait(right, schedule[1, trial], draws[1, trial])
                chance_left = chance(chance_left, schedule[0, trial])
                chance_right = chance(chance_right, schedule[1, trial])
                seen = chance_right - chance_left if sees_chances else schedule[2, trial]
                # Arithmetic, not branches: a processor cannot predict a mouse.
                go_right = drive(state, parameters, seen) > draws[2, trial]
                go_left = not go_right
                reward = (left & go_left) | (right & go_right)
                out[0, trial], out[1, trial] = go_right, reward
                out[2, trial] = go_left * chance_left + go_right * chance_right
                left_stays, right_stays = baits_wait & go_right, baits_wait & go_left
                left, right = left & left_stays, right & right_stays
                chance_left, chance_right = chance_left * left_stays, chance_right * right_stays
                state = learn(state, parameters, int(go_right), outcome(reward, sizes, trial))
        return state

    return compiled(forage, "f8[1] f8[2] f4[2] f8[1] i8[1] i8 bool bool out[2]")


def logistic_terms(pull: float) -> tuple[float, float, float]:
    """For a drive towards the side that was chosen: log P, its slope, and the information."""
    odds = math.exp(-min(abs(pull), 700.0))
    likelier = 1.0 / (1.0 + odds)
    slope = likelier * (odds if pull > 0.0 else 1.0)
    return min(pull, 0.0) + math.log(likelier), slope, likelier * likelier * odds


def probit_terms(pull: float) -> tuple[float, float, float]:
    """The same for the normal distribution."""
    log_density = -0.5 * pull * pull - _LOG_ROOT_TWO_PI
    if pull < -30.0:  # the tail's series, where erfc would underflow
        slope = -pull / (1.0 - 1.0 / pull**2 + 3.0 / pull**4)
        return log_density - math.log(slope), slope, 1.0
    probability = 0.5 * math.erfc(-pull / math.sqrt(2.0))
    slope = math.exp(log_density) / probability
    return math.log(probability), slope, slope * (slope + pull)


def _score(drives: Floats, choice: Codes, weight: Floats, probit: bool, out: Floats) -> None:
    """Sum the log-likelihood and its derivatives over trials, at each of several points.

    `drives[point, 0]` are the drives at a point and `drives[point, i]` those after a small step in
    parameter i. Per step, `out[point]` gains the log-likelihood at [0, 0], the gradient in the
    rest of row 0, and Fisher's information in the remaining rows and columns.
    """
    points, size, trials = drives.shape
    slopes, information = np.empty((size, _BLOCK)), np.empty(_BLOCK)
    for point in range(points):
        for first in range(0, trials, _BLOCK):
            count = min(_BLOCK, trials - first)
            base, total = drives[point, 0, first:], 0.0
            chosen, counts = choice[first:], weight[first:]
            for at in range(count):
                side = 2.0 * chosen[at] - 1.0
                pull = side * base[at]
                log_p, slope, curve = probit_terms(pull) if probit else logistic_terms(pull)
                total += counts[at] * log_p
                slopes[0, at], information[at] = counts[at] * side * slope, counts[at] * curve
            out[point, 0, 0] += total
            for i in range(1, size):
                stepped, total = drives[point, i, first:], 0.0
                for at in range(count):
                    slopes[i, at] = stepped[at] - base[at]
                    total += slopes[i, at] * slopes[0, at]
                out[point, 0, i] += total
                for j in range(1, i + 1):
                    total = 0.0
                    for at in range(count):
                        total += information[at] * slopes[i, at] * slopes[j, at]
                    out[point, i, j] = out[point, j, i] = out[point, i, j] + total


@cache
def scorer() -> Kernel:
    return compiled(_score, "f8[3] i1[1] f8[1] bool out[3]", fastmath={"reassoc"})
