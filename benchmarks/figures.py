"""Printing a figure beside its target. Every benchmark's verdict is reached here."""

import os
from pathlib import Path

MISSES_FILE = "RIG_BENCHMARK_MISSES"  # this variable names a file for the lines that missed
_LABEL, _CELL = 42, 12  # widths in a table


class Figures:
    def __init__(self):
        self.misses = []

    def show(self, name, value, unit="", **target):
        """The target is `at_most`, `at_least`, or `near=(value, tolerance)`."""
        line = f"{name}: {_number(value)} {unit}".rstrip()
        print(self._judged(line, [value], **target), flush=True)

    def show_row(self, name, cells, judged=(), **target):
        """A line of a table with a column for each program. The target applies to `judged`."""
        texts = (cell if isinstance(cell, str) else _number(cell) for cell in cells)
        line = name.ljust(_LABEL) + "".join(text.rjust(_CELL) for text in texts)
        print(self._judged(line, judged, **target), flush=True)

    def _judged(self, line, values, *, at_most=None, at_least=None, near=None, why=""):
        if near:
            low, high, target = near[0] - near[1], near[0] + near[1], "{:g} ± {:g}".format(*near)
        elif at_most is not None:
            low, high, target = -float("inf"), at_most, f"at most {_number(at_most)}"
        elif at_least is not None:
            low, high, target = at_least, float("inf"), f"at least {_number(at_least)}"
        else:
            return line
        met = all(low <= value <= high for value in values)  # so NaN is a miss
        line += f" (target {target}{why and ', '}{why}{'' if met else ', MISSED'})"
        if not met:
            self.misses.append(line.strip())
        return line

    @property
    def status(self):
        """The exit status of a benchmark that has run to its end."""
        if file := os.environ.get(MISSES_FILE):
            Path(file).write_text("\n".join(self.misses), encoding="utf-8")
        return int(bool(self.misses))


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
