"""Holding a session's journal against what really happened on a simulated board's pins.

A truth is a list of (cycle, channel, value), in order, for the default box.
"""

import msgspec
import pandas as pd

from rig.journal.file import JournalReader
from rig.task.expressions.values import keyed_draw
from rig.task.valves import Curve

PORTS = {"1": "left", "2": "center", "3": "right"}


def watch(world):
    truth = []
    world.on_change = lambda *change: truth.append(change)
    return truth


def watch_while_running(world):
    """The truth of a board that takes time, less what no host can help.

    It lacks the edges that the board cannot see because it is loading a trial or is blocked in a
    write, and its cycles stand still during such a write.
    """
    truth, blocked = [], {}

    def note(cycle, channel, value):
        blocked[world.device] = world.device.blocked_cycles  # a restart makes a new one
        cycle -= sum(blocked.values())
        is_edge = channel.startswith("Port")
        if is_edge and (cycle, channel, 1 - value) in truth[-5:]:
            truth.remove((cycle, channel, 1 - value))
        elif not (is_edge and world.device.loading):
            truth.append((cycle, channel, value))

    world.on_change = note
    return truth


def records(folder, kind=None):
    """The journal's records, as they stand in the file."""
    plain = msgspec.json.decode(msgspec.json.encode(list(JournalReader(folder).new_records())))
    return [r for r in plain if kind in (None, r["type"])]


def true_edges(truth):
    return [
        (cycle, f"{PORTS[channel[4:]]}.{'in' if value else 'out'}")
        for cycle, channel, value in truth
        if channel.startswith("Port")
    ]


def journalled_edges(folder, truth):
    """As true cycles, given that the first light comes on as the first trial starts."""
    zero = next(cycle for cycle, channel, _ in truth if channel.startswith("PWM"))
    return [(zero + round(r["t"] * 10_000), r["event"]) for r in records(folder, "event")]


def openings(truth):
    """(cycle, port, cycles open) for each opening of a valve; one left open lasts for ever."""
    found, since = [], {}
    for cycle, channel, value in truth:
        if channel.startswith("Valve"):
            port = PORTS[channel[5:]]
            if value:
                since[port] = cycle
            else:
                found.append((since[port], port, cycle - since.pop(port)))
    return found + [(cycle, port, float("inf")) for port, cycle in since.items()]


def left_on(truth):
    last = {channel: value for _, channel, value in truth if not channel.startswith("Port")}
    return [channel for channel, value in last.items() if value]


def _payments(truth):
    """(the hold that the board timed before it, in cycles, side) for each VI reward."""
    held_from = hold = lit_at = 0
    for cycle, channel, value in truth:
        if value and channel == "PWM2":
            lit_at = cycle
        elif value and channel == "Port2":
            held_from = cycle
        elif value and channel == "PWM1":
            hold = cycle - max(held_from, lit_at + 1)
        elif value and channel.startswith("Valve"):
            yield hold, PORTS[channel[5:]]


def baits_paid_twice(folder, truth, hold_s):
    """Rewards on the pins that no bait drawn since that side's last reward accounts for.

    A trial is known by its hold, which is drawn from the seed, so this also covers trials that
    the journal never saw.
    """
    seed = records(folder, "header")[0]["seed"]
    sent = {r["trial"]: r["values"] for r in records(folder, "sent")}
    low, high = hold_s
    holds = {
        n: round(round(low + (high - low) * keyed_draw(seed, "hold#1", n), 4) * 10_000)
        for n in range(1, max(sent, default=0) + 3)
    }
    faults, trial, last_paid = [], 0, {"left": 0, "right": 0}
    for hold, side in _payments(truth):
        # Two trials can have the same hold, so take the first that could have paid.
        for n in (n for n in holds if n > trial and holds[n] == hold):
            since = range(last_paid[side] + 1, n + 1)
            chances = ((m, sent.get(m, {}).get(f"p_{side}", 0.4)) for m in since)
            if any(keyed_draw(seed, f"baited_{side}", m) < p for m, p in chances):
                trial = last_paid[side] = n
                break
        else:
            faults.append(f"the {side} reward after trial {trial} had no bait of its own")
    return faults


def broken_promises(folder, truth, hold_s=(0.2, 0.4)):
    """All that a VI session must never do, however its link and its host fail."""
    everything, water = records(folder), records(folder, "water")
    header = everything[0]
    curve = header["valves"]["curves"].get("left")
    open_s = header["valves"]["fixed_time_s"] or Curve(**curve).open_time_s(2)
    opened = openings(truth)
    problems = [f"a valve was open for {n} cycles" for *_, n in opened if n > round(open_s * 1e4)]
    problems += [f"{channel} was left on" for channel in left_on(truth) if "Valve" in channel]
    problems += baits_paid_twice(folder, truth, hold_s)

    confirmed = [r for r in water if r["open_time_s"] > 0]
    each_ul = 2.0 if curve else max(open_s * 100, 2.0)
    unconfirmed = sum(r["unconfirmed_ul"] for r in records(folder, "break")) / each_ul
    if not len(confirmed) <= len(opened) <= len(confirmed) + unconfirmed + 1e-6:
        problems.append(f"{len(opened)} openings, {len(confirmed)} + {unconfirmed:g} on record")

    trials = pd.read_csv(folder / "trials.csv")
    if list(trials.trial) != [r["trial"] for r in records(folder, "outcome")]:
        problems.append("trials.csv does not hold each journalled trial once")
    if not trials.trial.is_unique:
        problems.append("a trial number was used twice")
    times = [r["t"] for r in everything if r["type"] in ("start", "event", "state", "finish")]
    if times != sorted(times):
        problems.append("the time line goes backwards")
    if everything[-1]["type"] != "end":
        problems.append("the session did not end")
    return problems
