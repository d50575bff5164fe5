"""Finding which of a recorder's pulses are which of the session's.

Four pulses in a row whose intervals agree make a guess. The best guesses are followed outwards,
pulse by pulse, so that the clocks may drift and wander. Pulses are evenly spaced within a trial,
and those would fit anywhere, so only *landmarks*, where the spacing changes, count as evidence.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from rig.errors import RigError

Times = NDArray[np.float64]
Indices = NDArray[np.intp]

MOST_DRIFT = 0.01  # twice what an Arduino's ceramic resonator may be off by
FALSE_MATCH_CHANCE = 1e-6
_RUN = 4
_SHORT_RUN_S = 1.0
_GUESSES_PER_RUN = 3
_MOST_FOLLOWED = 10
_MOST_STEP = 32  # pulses predicted at once
_MEMORY = 96  # pulses that a prediction rests on
_NEIGHBOURS = np.array([-6, -5, -4, -3, -2, -1, 4, 5, 6, 7, 8, 9])
_LONE = 8  # a match with no other within this many pulses is taken for chance
_LOST_PULSES = 12


class NoMatch(RigError):
    """The pulses do not say, beyond doubt, how the two clocks are related."""


class NothingFits(NoMatch):
    """As opposed to there being a fit that cannot be trusted."""


@dataclass(frozen=True, eq=False)
class Match:
    ours: Indices
    theirs: Indices


def match(ours: Times, theirs: Times, tolerance_s: float) -> Match:
    """Both are sorted. Raises `NoMatch` unless there is just one way to pair them."""
    landmarks = _landmarks(ours, tolerance_s)
    candidates = list(_candidates(ours, theirs, landmarks, tolerance_s))
    credible = [each for each in candidates if _credible(each, landmarks, theirs, tolerance_s)]
    if not credible:
        raise NothingFits(_why_none(ours, theirs, tolerance_s))
    best, *others = sorted(credible, key=lambda each: -len(each.ours))
    if _roughness_s(ours[best.ours], theirs[best.theirs]) > tolerance_s / 3:
        raise NoMatch(
            f"the pulses are timed less finely than the tolerance of {1000 * tolerance_s:g} ms; "
            "set --tolerance to the recorder's sampling interval"
        )
    others = [each for each in others if _offset_s(each, best, ours, theirs) > tolerance_s]
    for other in others:
        if np.isin(other.ours, best.ours).mean() > 0.5 or np.isin(other.theirs, best.theirs).any():
            apart_s = _offset_s(other, best, ours, theirs)
            raise NoMatch(
                f"the match is not unique: the pulses fit in two ways, {apart_s:.3f} s apart; "
                "give the rising edges of one recording"
            )
    _refuse_jumps(best, others, ours, theirs)
    return best


def nearest(times: Times, wanted: Times) -> Indices:
    after = np.searchsorted(times, wanted).clip(1, len(times) - 1)
    return np.where(wanted - times[after - 1] < times[after] - wanted, after - 1, after)


def _landmarks(times: Times, tolerance_s: float) -> NDArray[np.bool_]:
    changes = np.abs(np.diff(times, 2)) > 2 * tolerance_s
    return np.concatenate([[False, False], changes])[: len(times)]


def _candidates(
    ours: Times, theirs: Times, landmarks: NDArray[np.bool_], tolerance_s: float
) -> Iterator[Match]:
    at_ours, at_theirs = _guesses(ours, theirs, landmarks, tolerance_s)
    for _ in range(_MOST_FOLLOWED):
        if not len(at_ours):
            return
        found = _follow(ours, theirs, int(at_ours[0]), int(at_theirs[0]), tolerance_s)
        yield found
        partner = np.full(len(ours), -1)
        partner[found.ours] = found.theirs
        unexplained = np.all([partner[at_ours + n] != at_theirs + n for n in range(_RUN)], axis=0)
        unexplained[0] = False
        at_ours, at_theirs = at_ours[unexplained], at_theirs[unexplained]


def _guesses(
    ours: Times, theirs: Times, landmarks: NDArray[np.bool_], tolerance_s: float
) -> tuple[Indices, Indices]:
    """Where runs with the same intervals start in each train, the most promising first."""
    starts = np.flatnonzero(landmarks[2:-1] | landmarks[3:])
    if not len(starts) or len(theirs) < _RUN:
        return starts[:0], starts[:0]
    # A regular train would crowd the tree with equal points, and tells nothing.
    marks = _landmarks(theirs, tolerance_s / 2)
    their_starts = np.flatnonzero(marks[2:-1] | marks[3:])
    tree = KDTree(_shapes(theirs, their_starts, tolerance_s))
    shapes = _shapes(ours, starts, tolerance_s)
    _, found = tree.query(shapes, _GUESSES_PER_RUN, p=math.inf, distance_upper_bound=1)
    rows, ranks = np.nonzero(found < tree.n)
    at_ours, at_theirs = starts[rows], their_starts[found[rows, ranks]]

    # A true guess also foretells the pulses on either side of it.
    span_s = (ours[at_ours + _RUN - 1] - ours[at_ours])[:, None]
    rate = (theirs[at_theirs + _RUN - 1] - theirs[at_theirs])[:, None] / span_s
    around = (at_ours[:, None] + _NEIGHBOURS).clip(0, len(ours) - 1)
    away_s = ours[around] - ours[at_ours, None]
    foretold = theirs[at_theirs, None] + rate * away_s
    errors_s = np.abs(theirs[nearest(theirs, foretold)] - foretold)
    seen = errors_s < tolerance_s * (1 + np.abs(away_s) / span_s).clip(max=4)
    support = (seen * (1 + 3 * landmarks[around])).sum(axis=1)
    order = np.argsort(-support, kind="stable")
    order = order[seen.sum(axis=1)[order] >= 2]
    return at_ours[order], at_theirs[order]


def _shapes(times: Times, starts: Indices, tolerance_s: float) -> Times:
    """Each run as a point, scaled so that runs which could be the same are within 1.

    Drift stretches a whole run alike, so its inner pulses are given as shares of its length.
    """
    spans_s = times[starts + _RUN - 1] - times[starts]
    length = np.log(MOST_DRIFT * spans_s + 2 * tolerance_s) / MOST_DRIFT
    inner = [(times[starts + n] - times[starts]) / spans_s for n in range(1, _RUN - 1)]
    return np.column_stack([length, *(share * _SHORT_RUN_S / tolerance_s for share in inner)])


def _follow(ours: Times, theirs: Times, at_ours: int, at_theirs: int, tolerance_s: float) -> Match:
    pairs = [(at_ours + n, at_theirs + n) for n in range(_RUN)]
    for direction in (1, -1):
        at, misses = pairs[-1][0] + direction, 0
        while 0 <= at < len(ours):
            recent = np.array(pairs[-_MEMORY:])
            step = min(len(pairs) // 2, _MOST_STEP)
            wanted = np.arange(at, min(max(at + direction * step, -1), len(ours)), direction)
            foretold = _foretell(ours[recent[:, 0]], theirs[recent[:, 1]], ours[wanted])
            found = nearest(theirs, foretold)
            seen = np.abs(theirs[found] - foretold) <= tolerance_s
            pairs += zip(wanted[seen].tolist(), found[seen].tolist(), strict=True)
            at, misses = at + direction * step, 0 if seen.any() else misses + step
            # A match that has proved itself may go on after a gap in the recording.
            if misses > _MOST_STEP and len(pairs) < 4 * _RUN:
                break
        pairs.reverse()
    paired = np.array(pairs)
    near = np.diff(paired[:, 0]) <= _LONE
    paired = paired[np.append(near, False) | np.insert(near, 0, False)]
    return Match(paired[:, 0], paired[:, 1])


def _foretell(known: Times, seen: Times, wanted: Times) -> Times:
    """By the straight line through pairs that are known."""
    middle, their_middle = known.mean(), seen.mean()
    rate = (known - middle) @ (seen - their_middle) / ((known - middle) @ (known - middle))
    return np.asarray(their_middle + rate * (wanted - middle))


def _credible(
    found: Match, landmarks: NDArray[np.bool_], theirs: Times, tolerance_s: float
) -> bool:
    """Whether so many landmarks could hardly agree by chance, wherever the trains were laid."""
    seen = int(landmarks[found.ours].sum())
    tried = int(landmarks[found.ours[0] : found.ours[-1] + 1].sum())
    first, last = found.theirs[0], found.theirs[-1]
    chance = min(2 * tolerance_s * (last - first) / (theirs[last] - theirs[first]), 1.0)
    ways = math.lgamma(tried + 1) - math.lgamma(seen + 1) - math.lgamma(tried - seen + 1)
    placings = math.log(len(landmarks) * len(theirs))
    # Two pairs are spent on the offset and the rate.
    return ways + placings + (seen - 2) * math.log(chance) < math.log(FALSE_MATCH_CHANCE)


def _roughness_s(ours: Times, theirs: Times) -> float:
    """How far a pulse typically is from where its two neighbours put it."""
    share = (ours[1:-1] - ours[:-2]) / (ours[2:] - ours[:-2])
    return float(np.median(np.abs(theirs[:-2] + share * (theirs[2:] - theirs[:-2]) - theirs[1:-1])))


def _offset_s(other: Match, best: Match, ours: Times, theirs: Times) -> float:
    known, seen, wanted = ours[best.ours], theirs[best.theirs], ours[other.ours]
    inside = (known[0] <= wanted) & (wanted <= known[-1])
    expected = np.where(inside, np.interp(wanted, known, seen), _foretell(known, seen, wanted))
    return abs(float(np.median(theirs[other.theirs] - expected)))


def _refuse_jumps(best: Match, others: list[Match], ours: Times, theirs: Times) -> None:
    """Beyond the match, one train or the other must be silent; or else a clock has jumped."""
    sides = ((best.ours[0], best.theirs[0], -1), (best.ours[-1], best.theirs[-1], 1))
    for our_end, their_end, direction in sides:
        beyond = [
            np.abs(times[end::direction][1:] - times[end])
            for times, end in ((ours, our_end), (theirs, their_end))
        ]
        shared_s = min(away_s.max(initial=0) for away_s in beyond)
        our_count, their_count = (int((away_s <= shared_s).sum()) for away_s in beyond)
        unmatched = our_count >= _LOST_PULSES and their_count >= our_count / 2
        if unmatched or any((each.ours.mean() - our_end) * direction > 0 for each in others):
            raise NoMatch(
                f"the pulses match only {'until' if direction > 0 else 'from'} "
                f"{theirs[their_end]:.3f} s by the recorder ({ours[our_end]:.3f} s in the "
                "session). If it paused or lost samples there, align each part by itself"
            )
    if others:
        at_s = theirs[others[0].theirs[0]]
        raise NoMatch(f"the recorder's clock jumps at {at_s:.3f} s; align each part by itself")


def _why_none(ours: Times, theirs: Times, tolerance_s: float) -> str:
    for whose, times in (("session", ours), ("recorder", theirs)):
        if len(times) < _LOST_PULSES:
            return f"the match is not unique: the {whose} has too few pulses ({len(times)})"
    if np.median(np.diff(theirs)) > 10 * np.median(np.diff(ours)):
        return "the pulses are too far apart to be in seconds; if they count samples, give --rate"
    for whose, times in (("session", ours), ("recorder", theirs)):
        intervals_s = np.diff(times)
        if (np.abs(intervals_s - np.median(intervals_s)) <= tolerance_s).mean() > 0.7:
            return f"the match is not unique: the {whose}'s pulses are nearly all evenly spaced"
    return (
        "the pulses do not match this session's: they are from another session, cover too few "
        f"trials, or are timed less finely than the tolerance of {1000 * tolerance_s:g} ms"
    )
