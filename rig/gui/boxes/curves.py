"""Valves' calibrations as a plot."""

from collections.abc import Mapping, Sequence

import numpy as np

from rig.gui.base import theme
from rig.gui.live.chart import SHAPES, ChartPanel, Stroke, Trace, span
from rig.lab.calibration.curves import Point
from rig.task.valves import Curve


class CurveChart(ChartPanel):
    def __init__(self) -> None:
        super().__init__("Calibration", "Open time (ms)", "Water in one pulse (µL)")

    def put(
        self,
        ports: Sequence[str],
        points: Mapping[str, Sequence[Point]],
        curves: Mapping[str, Curve],
        earlier: Mapping[str, Curve],
    ) -> None:
        traces, key = [], []
        for number, port in enumerate(ports):
            colour = theme.colour_of(port, number)
            for found, style in ((earlier, "dashed"), (curves, "solid")):
                if curve := found.get(port):
                    stroke = Stroke(port, colour, "dashed" if style == "dashed" else "solid", 1.5)
                    traces.append(
                        Trace(stroke, np.array(curve.open_times_s) * 1000, curve.volumes_ul)
                    )
            if own := points.get(port):
                key.append(Stroke(port, colour, SHAPES[number % 3], 3))
                times_s, volumes_ul = np.array(own).T
                traces.append(Trace(key[-1], times_s * 1000, volumes_ul))
        key += [Stroke("the curve before", theme.GREY, "dashed", 1.5)] * bool(earlier)
        xs, ys = (np.concatenate([[0], *(each[n] for each in traces)]) for n in (1, 2))
        self.draw(traces, span(xs, 120), span(ys, 12), key)
