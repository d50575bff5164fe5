"""Side bias and the share of rich-side choices, from trials with a choice of left or right.

The share of choices to the right says little about bias, since a mouse that does the task well
goes right for as long as that side is richer. So choices are counted apart, by the side that each
trial favoured, and the two kinds of trial are given equal weight.
"""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct

FEWEST = 10  # trials of a kind, before a share of them means anything
_SIDES = ("left", "right")

Favoured = Literal["left", "right", "neither"]
_Count = tuple[int, int]  # choices of left, and of right


def favoured_side(values: Mapping[str, object]) -> Favoured:
    """The side with the higher of `p_left` and `p_right`, or else the one that was `correct`."""
    left, right = values.get("p_left"), values.get("p_right")
    if isinstance(left, int | float) and isinstance(right, int | float):
        return "left" if left > right else "right" if right > left else "neither"
    if isinstance(correct := values.get("correct"), bool):
        return "left" if (values.get("choice") == "left") == correct else "right"
    return "neither"


class SideChoices(Struct, frozen=True, array_like=True):
    """How often each side was chosen, by the side that the trial favoured."""

    left: _Count = (0, 0)
    right: _Count = (0, 0)
    neither: _Count = (0, 0)

    @classmethod
    def of(cls, trials: Iterable[Mapping[str, object]]) -> "SideChoices":
        """From each trial's values. One whose `choice` is not left or right is left out."""
        counts = {name: [0, 0] for name in cls.__struct_fields__}
        for values in trials:
            if values.get("choice") in _SIDES:
                counts[favoured_side(values)][values["choice"] == "right"] += 1
        return cls(**{name: (lefts, rights) for name, (lefts, rights) in counts.items()})

    @classmethod
    def pooled(cls, parts: Iterable["SideChoices"]) -> "SideChoices":
        """Several sessions as one."""
        total = cls()
        for part in parts:
            total = cls(
                _plus(total.left, part.left),
                _plus(total.right, part.right),
                _plus(total.neither, part.neither),
            )
        return total

    @property
    def rich_side(self) -> float | None:
        """The share of choices that went to the favoured side; None with too few such trials."""
        trials = sum(self.left) + sum(self.right)
        return round((self.left[0] + self.right[1]) / trials, 4) if trials >= FEWEST else None

    @property
    def bias(self) -> float | None:
        """From -1, always left, to 1, always right; 60 right to 40 left is 0.2.

        None if it cannot be told from following the task, as when one side was always richer.
        """
        estimates = []  # each with the number of even trials that would be as precise
        if (even := sum(self.neither)) >= FEWEST:
            estimates.append((_lean(self.neither), float(even)))
        lefts, rights = sum(self.left), sum(self.right)
        if min(lefts, rights) >= FEWEST:
            balanced = (_lean(self.left) + _lean(self.right)) / 2
            estimates.append((balanced, 4 * lefts * rights / (lefts + rights)))
        if not estimates:
            return None
        total = sum(weight for _, weight in estimates)
        return round(sum(lean * weight for lean, weight in estimates) / total, 4)


def bias_in_words(bias: float | None) -> str:
    """Such as `20 % left`."""
    if bias is None:
        return ""
    percent = round(abs(bias) * 100)
    return f"{percent} % {_SIDES[bias > 0]}" if percent else "none"


def _lean(count: _Count) -> float:
    return (count[1] - count[0]) / sum(count)


def _plus(first: _Count, second: _Count) -> _Count:
    return first[0] + second[0], first[1] + second[1]
