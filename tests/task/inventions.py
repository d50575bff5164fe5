"""Seeded random protocols that use every part of the language. Most fail the check."""

import json

PORTS = ["left", "center", "right", "side"]
EVENTS = [
    *(f"{port}.{verb}" for port in PORTS for verb in ("in", "in", "out", "occupied", "empty")),
    *(f"sensor.{verb}" for verb in ("rise", "fall", "high", "low")),
]
TIMES = ["0 s", "1 ms", "0.15 s", "0.4 s", "long"]


def invent(draws):
    names = [f"s{n}" for n in range(draws.randint(1, 6))]
    timer, counter = draws.random() < 0.5, draws.random() < 0.3
    events = EVENTS + ["t.end", "t.stopped", "t.start", "t.running"] * 2 * timer
    events += ["c.reached"] * 8 * counter

    def target(n):
        ahead = [*names[n + 1 :], "end"]
        first, other = draws.choice(ahead), draws.choice(names + ahead * 4)
        return draws.choice([ahead[0], ahead[0], first, other, f"{first} if coin else {other}"])

    def state(n):
        kind = draws.choice(["on", "on", "both", "after", "then", "water"])
        made = {}
        if kind in ("on", "both"):
            made["on"] = {draws.choice(events): target(n) for _ in range(draws.randint(1, 3))}
        if kind in ("after", "both"):
            made["after"] = {draws.choice(TIMES): target(n)}
        if kind in ("then", "water"):
            made["then"] = target(n)
        if kind == "water":
            condition = draws.choice(["coin", True])
            made["water"] = {"port": draws.choice(PORTS), "volume": "drop", "if": condition}
        extras = {
            "light": (0.3, {draws.choice(PORTS): draws.choice([1, "coin", "glow"])}),
            "record": (0.3, {"n": "count(left.in, side.out)"}),
            "send": (0.15, {"motors": [0, "coin", 126][: draws.randint(1, 3)]}),
            "start": (timer * (0.7 if n == 0 else 0.1), "t"),
            "cancel": (timer * 0.4 * bool(n), "t"),
            "reset": (counter * 0.4, "c"),
            "interruptible": (0.3 * (kind == "on"), True),
        }
        return made | {key: value for key, (p, value) in extras.items() if draws.random() < p}

    protocol = {
        "trial": {
            "side": "choice([left, right])",
            "coin": "chance(0.5)",
            "long": "uniform(0.1 s, 0.5 s)",
            "drop": "uniform(1 uL, 4 uL)",
            "glow": "uniform(0, 1)",
        },
        "states": {name: state(n) for n, name in enumerate(names)},
        "measure": {"all": "[side == left, coin, long > 0 s, drop > 0 uL, glow > 0]"},
        "stop": {"water": "12 uL"},
    }
    if timer:
        train = draws.choice([{}, {"delay": "20 ms"}, {"pulses": "forever", "rate": "1.5 Hz"}])
        protocol["timers"] = {"t": {"duration": draws.choice(TIMES[1:]), "output": "tone", **train}}
    if counter:
        protocol["counters"] = {"c": {"event": "side.in", "count": draws.randint(1, 3)}}
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in protocol.items())


def random_pokes(draws, until_s):
    """Each input by itself, so that they overlap and sometimes move in the same cycle."""
    pokes = []
    for port in ("left", "center", "right", "sensor"):
        time_s = 0
        while (time_s := round(time_s + draws.choice([0.1, 0.3, 0.6]), 1)) < until_s - 1:
            pokes.append((time_s, port, length := draws.choice([0.1, 0.2, 0.5])))
            time_s += length
    return pokes
