"""Where users wait, beside the peers and the first release: `python -m benchmarks.peers.waits`.

The programs take turns, so that a change in the machine's load falls on all of them alike.
"""

import argparse
import sys
from statistics import median

from benchmarks.figures import Figures
from benchmarks.peers import runs
from benchmarks.peers.runs import BPOD_CORE, PYBPOD, RIG_22, RIG_23
from benchmarks.timing import EARLIER, add_earlier_option, earlier_checkout

_TRIALS_A_TURN = 20
_REPLUGS = 12


def add_options(parser):
    add_earlier_option(parser)
    urgent = "on a busy machine: give every driver real-time priority, as root on Linux"
    parser.add_argument("--urgent", action="store_true", help=urgent)


def show(figures, options, turns):
    with earlier_checkout(options.earlier) as checkout:
        for rig, peer in ((RIG_22, PYBPOD), (RIG_23, BPOD_CORE)):
            drivers = (rig, rig.as_released(checkout), peer)
            drivers = [driver._replace(urgent=options.urgent) for driver in drivers]
            print()
            figures.show_row(f"Waits on {rig.board}", [driver.name for driver in drivers])
            for driver in drivers:  # brings its files into the disk cache, and leaves bytecode
                runs.session(driver, "fast", 1)
            rounds, echoes_ms = [], []
            for _ in range(turns):
                rounds.append([runs.session(driver, "fast", _TRIALS_A_TURN) for driver in drivers])
                echoes_ms += runs.echo_times_ms(_TRIALS_A_TURN, urgent=options.urgent)
            sessions = list(zip(*rounds, strict=True))
            _launch_rows(figures, sessions)
            _reply_rows(figures, sessions, median(echoes_ms))
            _replug_rows(figures, drivers[:2])


def _launch_rows(figures, sessions):
    def medians_ms(seconds):
        return [1000 * median(map(seconds, own)) for own in sessions]

    ours, earlier, peer = whole = medians_ms(lambda seen: seen.cpu_s[0][0] - seen.launched_at)
    label = "  launch to first trial, median, ms"
    figures.show_row(label, whole, [ours], at_most=peer, why="the peer's")
    figures.show_row("    to the open port", medians_ms(lambda s: s.opened_at - s.launched_at))
    figures.show_row("    from there", medians_ms(lambda s: s.cpu_s[0][0] - s.opened_at))
    figures.show_row(f"    against {EARLIER}", [ours / earlier], [ours / earlier], at_most=0.6)


def _reply_rows(figures, sessions, echo_ms):
    replies_ms = [median(ms for seen in own for ms in seen.replies_ms) for own in sessions]
    ratio = replies_ms[0] / replies_ms[1]
    figures.show_row("  decision to next write, median, ms", replies_ms)
    figures.show_row(f"    against {EARLIER}", [ratio], [ratio], at_most=0.7)
    figures.show_row("    beyond a bare echo's", [own_ms - echo_ms for own_ms in replies_ms])
    figures.show_row("    the echo's", [echo_ms])


def _replug_rows(figures, drivers):
    """The peers do not reconnect."""
    times_s = [runs.replug_times_s(driver, _REPLUGS) for driver in drivers]
    for label, pick in (("  port back to recording, median, ms", median), ("    longest", max)):
        values = [1000 * pick(own) for own in times_s]
        figures.show_row(label, values, values[:1], at_most=300)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--turns", type=int, default=7, help="how often each program is launched")
    options, figures = parser.parse_args(), Figures()
    print("The VI task on a simulated board.")
    show(figures, options, options.turns)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
