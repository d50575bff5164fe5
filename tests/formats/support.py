"""Files as other programs write them, and what the tests of formats share."""

from datetime import datetime, timedelta
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from typer.testing import CliRunner

import rig
from rig.cli import app
from rig.errors import InputError
from tests import needs

SHARED = Path(__file__).parents[3] / "shared" / "data"
NEVER = [[np.nan, np.nan]]
DETAILS = ["--species", "mouse", "--sex", "F", "--age", "12 weeks"]
PYBPOD_TOP = """\
__UUID4__;00000000-0000-0000-0000-000000000000
__SOFTWARE__;PyBpod API v1.8.2
__HAS-HEADER__
TYPE;PC-TIME;BPOD-INITIAL-TIME;BPOD-FINAL-TIME;MSG;+INFO
INFO;2022-05-06 10:00:00.000001;;;PROTOCOL-NAME;two_ports
INFO;2022-05-06 10:00:00.000001;;;SUBJECT-NAME;['m7', '11111111-0000-0000-0000-000000000000']
INFO;2022-05-06 10:00:00.000001;;;SESSION-STARTED;2022-05-06 10:00:00.000001
"""


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def real(name):
    if not (SHARED / name).exists():
        pytest.skip("other labs' recordings are not part of the project")
    return SHARED / name


def octave():
    return needs.program("octave-cli", "octave")


def refusal(path):
    with pytest.raises(InputError) as caught:
        rig.load(path)
    message = str(caught.value)
    assert "\n" not in message and Path(path).name in message
    return message


def cell(*items):
    made = np.empty((1, len(items)), object)
    for place, item in enumerate(items):
        made[0, place] = item
    return made


def bpod_trial(states, events=None):
    trial = {"States": {name: np.array(times, float) for name, times in states.items()}}
    if events is not None:
        trial["Events"] = {name: np.array([times], float) for name, times in events.items()}
    return trial


def session_data(trials, starts_s, **more):
    return {
        "nTrials": np.array([[float(len(trials))]]),
        "RawEvents": {"Trial": cell(*trials)},
        "TrialStartTimestamp": np.array([starts_s], float),
        **more,
    }


def save_mat(path, data, version="7", name="SessionData"):
    """Written by libraries that share no code with Rig's reader."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if version == "7.3":
        if not find_spec("hdf5storage"):
            needs.lacking("needs hdf5storage")
        writer = import_module("hdf5storage")
        writer.savemat(str(path), {name: data}, store_python_metadata=False)
    else:
        scipy.io.savemat(path, {name: data}, do_compression=version == "7", long_field_names=True)
    return path


def pybpod_trial(start_s, visits, *, live=True, values=()):
    """The rows of a trial whose states, given as (name, exit time), each end with a poke."""

    def clock(time_s):
        return datetime(2022, 5, 6, 10) + timedelta(seconds=start_s + time_s + 0.002)

    entries_s = [0, *(exit_s for _, exit_s in visits)]
    rows = [f"TRIAL;{clock(-0.01)};;;New trial;"]
    for place, (_, exit_s) in enumerate(visits):
        timed = f"{clock(exit_s)};{exit_s if live else ''}"
        rows.append(f"EVENT;{timed};;68;Port1In")
        rows += [f"TRANSITION;{timed};;{name};" for name, _ in visits[place + 1 : place + 2]]
    end = clock(entries_s[-1])
    rows.append(f"END-TRIAL;{end};;;The trial ended;")
    rows.append(f"INFO;{end};{start_s};{start_s + entries_s[-1]};TRIAL-BPOD-TIME;{entries_s[-1]}")
    if not live:
        rows += [f"EVENT-SUMMARY;{end};{exit_s};;68;Port1In" for _, exit_s in visits]
    names = [name for name, _ in visits]
    for place, (name, exit_s) in sorted(enumerate(visits), key=lambda v: names.index(v[1][0])):
        rows.append(f"STATE;{end};{entries_s[place]};{exit_s};{name};{exit_s - entries_s[place]}")
    rows.append(f"STATE;{end};nan;nan;unused;nan")
    rows += [f"VAL;{end};;;{name};{value}" for name, value in dict(values).items()]
    return "\n".join(rows) + "\n"


def sync_box(folder):
    path = folder / "synced.yaml"
    path.write_text("format: 1\nports: {left: 1, center: 2, right: 3}\nsync: BNC1\n", "utf-8")
    return path


def recorder_clock(times_s, drift_ppm=100):
    return 1234.5 + np.asarray(times_s) * (1 + drift_ppm / 1e6)


def spoilt(times_s, seed=0, missing=0.1, spurious=0.05, rate_hz=30_000):
    """As a recorder with a bad cable would have them."""
    draw = np.random.default_rng(seed)
    extra_s = draw.uniform(times_s[0], times_s[-1], round(spurious * len(times_s)))
    seen_s = np.concatenate([times_s[draw.random(len(times_s)) >= missing], extra_s])
    return np.sort(np.round(seen_s * rate_hz) / rate_hz)
