"""Loading, exporting and aligning: `python -m benchmarks.formats [--slow]`.

The sessions are from a simulated board. Times are CPU seconds, the best of several runs, apart from
imports. `--slow` adds MATLAB's 7.3 format, whose test file takes minutes to write.
"""

import sys
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import scipy.io

import rig
from benchmarks.figures import Figures
from benchmarks.timing import seconds
from rig.formats.mat_export import export_mat
from rig.formats.nwb_export import export_nwb
from rig.formats.subject import SubjectDetails
from rig.formats.sync import NoMatch, align
from tests.formats import support
from tests.session.running import Run

MOUSE = SubjectDetails(species="mouse", sex="F", age="12 weeks")
REPEATS = 7
ALIGNED_SESSIONS = 10
RECORDINGS = 20


def foraging(folder, trials, seed=1):
    limits = {"stop.trials": str(trials), "stop.duration": "24 h", "stop.water": "100 mL"}
    box = support.sync_box(folder)
    return Run(folder / f"{trials}-{seed}", seed=seed, box=box, settings=limits).go()


def as_pybpod(session, path):
    rows = [support.PYBPOD_TOP]
    for _, visits in session.states.groupby("trial"):
        start_s = visits.start_s.min()
        exits_s = (visits.end_s - start_s).round(4)
        rows.append(support.pybpod_trial(start_s, list(zip(visits.state, exits_s, strict=True))))
    path.write_text("".join(rows), "utf-8")


def as_version_73(mat, path):
    data = scipy.io.loadmat(mat, simplify_cells=True)["SessionData"]
    trials = [
        support.bpod_trial(
            {name: np.atleast_2d(times) for name, times in trial["States"].items()},
            {name: np.ravel(times) for name, times in trial["Events"].items()},
        )
        for trial in data["RawEvents"]["Trial"]
    ]
    return support.save_mat(path, support.session_data(trials, data["TrialStartTimestamp"]), "7.3")


def speed(figures, folder, slow):
    small, large = (foraging(folder, trials).folder for trials in (1000, 10_000))
    for path in (small, large):
        session = rig.load(path)
        export_mat(session, path / "a.mat")
        export_nwb(session, path / "a.nwb", MOUSE)
        as_pybpod(session, path / "a.csv")
    new = count()
    jobs = {
        "load a folder": (0.2, rig.load),
        "load Bpod .mat": (0.2, lambda p: rig.load(p / "a.mat")),
        "load PyBpod .csv": (0.2, lambda p: rig.load(p / "a.csv")),
        "load NWB": (0.2, lambda p: rig.load(p / "a.nwb")),
        "load and export .mat": (2, lambda p: export_mat(rig.load(p), p / f"{next(new)}.mat")),
        "load and export NWB": (
            2,
            lambda p: export_nwb(rig.load(p), p / f"{next(new)}.nwb", MOUSE),
        ),
    }
    for name, (target_s, job) in jobs.items():
        # Ten small runs against one large, in turn, so that both meet the same noise.
        times_s = [
            (sum(seconds(job, small) for _ in range(10)) / 10, seconds(job, large))
            for _ in range(REPEATS)
        ]
        small_s, large_s = np.min(times_s, axis=0)
        figures.show(f"{name}, 1,000 trials", small_s, "s", at_most=target_s)
        figures.show(f"{name}, ten times the trials", large_s / small_s, "times", at_most=11)
    peer_s = seconds(lambda: scipy.io.loadmat(small / "a.mat", simplify_cells=True))
    figures.show("scipy.io.loadmat on the same 1,000 trials, with no tables made", peer_s, "s")
    if slow:
        path = as_version_73(small / "a.mat", small / "hdf5.mat")
        best_s = seconds(rig.load, path, repeats=REPEATS)
        figures.show("load Bpod .mat in the 7.3 format, 1,000 trials", best_s, "s", at_most=0.2)


def alignment(figures, folder):
    """100 ppm of drift, 10 % missing, 5 % spurious, a late start, and edges timed at 30 kHz."""
    runs = [foraging(folder, 500, seed) for seed in range(ALIGNED_SESSIONS)]
    sessions, errors_ms, accepted, tried, times_s = [rig.load(r.folder) for r in runs], [], 0, 0, []
    for run, own in zip(runs, sessions, strict=True):
        rises_s = np.array([c for c, pin, level in run.truth if pin == "BNC1" and level]) / 1e4
        zero_s = next(cycle for cycle, pin, _ in run.truth if pin == "PWM2") / 1e4
        true_s = support.recorder_clock(zero_s + own.events.time_s)
        for seed in range(RECORDINGS):
            seen_s = support.spoilt(support.recorder_clock(rises_s[30 * seed :]), seed)
            found = align(own, seen_s)
            times_s.append(seconds(align, own, seen_s))
            errors_ms.append(1000 * np.abs(found.to_recorder(own.events.time_s) - true_s).max())
            for other in (each for each in sessions if each is not own):
                tried += 1
                try:
                    accepted += bool(align(other, seen_s))
                except NoMatch:
                    continue
    figures.show(f"worst error in {len(errors_ms)} alignments", max(errors_ms), "ms", at_most=0.2)
    figures.show(f"accepted of {tried} from another session", accepted, at_most=0)
    figures.show("align 500 trials", float(np.median(times_s)), "s")


def main():
    figures = Figures()
    with tempfile.TemporaryDirectory() as scratch:
        speed(figures, Path(scratch), "--slow" in sys.argv)
        alignment(figures, Path(scratch))
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
