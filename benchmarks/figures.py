"""Printing a figure beside its target."""


class Figures:
    def __init__(self):
        self.misses = 0

    def show(self, name, value, unit="", *, at_most=None, at_least=None, near=None):
        """`near` is (target, tolerance)."""
        if near:
            met, target = abs(value - near[0]) <= near[1], f"{near[0]:g} ± {near[1]:g}"
        elif at_most is not None:
            met, target = value <= at_most, f"at most {at_most:g}"
        elif at_least is not None:
            met, target = value >= at_least, f"at least {at_least:g}"
        else:
            met, target = True, None
        self.misses += not met
        verdict = f" (target {target}{'' if met else ', MISSED'})" if target else ""
        number = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        print(f"{name}: {number} {unit}".rstrip() + verdict, flush=True)

    @property
    def status(self):
        return int(bool(self.misses))
