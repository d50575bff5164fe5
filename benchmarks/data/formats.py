"""Loading, exporting and aligning: `python -m benchmarks.data.formats [--peers-python PYTHON]`.

The sessions are from a simulated board. Times are CPU seconds, the best of several runs, apart from
imports. The other readers of MATLAB's 7.3 format are no dependencies of Rig. Install them for this
benchmark only, in an environment of their own:

    python -m venv PEERS
    PEERS/bin/pip install mat73 pymatreader
    python -m benchmarks.data.formats --peers-python PEERS/bin/python
"""

import argparse
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import h5py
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
READERS_73 = {"rig": "load", "mat73": "loadmat", "pymatreader": "read_mat"}
TIMED = """
import sys, time, {module}, h5py
{prepare}
began = time.process_time()
{module}.{function}(sys.argv[1])
print(time.process_time() - began)
"""
PEAK = """
import sys
from rig.cli import app
app(["export", sys.argv[1], "--out", sys.argv[2]], standalone_mode=False)
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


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
    """The trials laid out as MATLAB does. hdf5storage would take minutes to write them."""
    data = scipy.io.loadmat(mat, simplify_cells=True)["SessionData"]

    def put(group, name, value):
        if isinstance(value, dict):
            item, kind = group.create_group(name), "struct"
            for key, each in value.items():
                put(item, key, each)
        elif isinstance(value, list):
            refs = group.file.require_group("#refs#")
            places = [[put(refs, str(place), each).ref] for place, each in enumerate(value)]
            item, kind = group.create_dataset(name, data=places, dtype=h5py.ref_dtype), "cell"
        else:
            item, kind = (
                group.create_dataset(name, data=np.array(value, float, ndmin=2).T),
                "double",
            )
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    kept = ("nTrials", "RawEvents", "TrialStartTimestamp", "TrialEndTimestamp")
    with h5py.File(path, "w", userblock_size=512) as file:
        put(file, "SessionData", {name: data[name] for name in kept})
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def last_number(python, script, *arguments):
    command = [python, "-c", script, *map(str, arguments)]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()[-1])


def version_73(figures, mat, peers_python, repeats=3):
    """Each reader in a new process, in turn. The file has nothing that Rig would pass over."""
    path = as_version_73(mat, mat.with_name("hdf5.mat"))
    if not rig.load(path).states.equals(rig.load(mat).states):
        sys.exit("the 7.3 file does not load as its original does")
    times_s = {module: [] for module in (READERS_73 if peers_python else ["rig"])}
    for _ in range(repeats):
        for module, own in times_s.items():
            ours = module == "rig"
            prepare = "import rig.formats.readers.bpod_mat" if ours else ""
            script = TIMED.format(module=module, function=READERS_73[module], prepare=prepare)
            own.append(last_number(sys.executable if ours else peers_python, script, path))
    for module, own in times_s.items():
        figures.show(f"{module}: load a MATLAB 7.3 file, 1,000 trials", min(own), "s")
        if module != "rig":
            figures.show(
                f"{module} against Rig", min(own) / min(times_s["rig"]), "times", at_least=2
            )


def export_memory(figures, session):
    """The whole command's peak, as Linux counts it."""
    peak_kib = last_number(sys.executable, PEAK, session, session / "peak.mat")
    figures.show("export 50,000 trials to .mat, peak", peak_kib * 1024 / 1e6, "MB", at_most=300)


def speed(figures, folder, peers_python):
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
    version_73(figures, small / "a.mat", peers_python)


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
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers-python", help="a Python that has mat73 and pymatreader")
    peers_python = parser.parse_args().peers_python
    figures = Figures()
    with tempfile.TemporaryDirectory() as scratch:
        speed(figures, Path(scratch), peers_python)
        export_memory(figures, foraging(Path(scratch), 50_000).folder)
        alignment(figures, Path(scratch))
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
