"""pyControl's session files, in both of its formats. The sessions are made up."""

import csv
import json

import pytest

import rig
from rig.formats.tables.choices import Layout, read_choices
from tests.formats.support import DETAILS, command, refusal

STATES = {"warm_up": 1, "choose": 2, "paid": 3, "dry": 4, "never": 5}
EVENTS = {"poke_l": 6, "poke_r": 7}
TRIALS = [("l", 1), ("r", 0), ("r", 1)]
MAP = """format: 1
trial_starts: choose
left: {event: poke_l, during: choose}
right: {event: poke_r, during: choose}
rewarded: paid
"""


def happenings():
    yield 0, "state", "warm_up"
    for number, (side, paid) in enumerate(TRIALS):
        start_ms = 1000 + 2000 * number
        yield start_ms, "state", "choose"
        yield start_ms + 500, "event", f"poke_{side}"
        yield start_ms + 500, "state", "paid" if paid else "dry"
        yield start_ms + 500, "values", {"side": side, "paid": paid}
        if not number:
            yield start_ms + 900, "set", 20
    yield 6000, "print", "all done"


def txt(folder):
    lines = ["I Experiment name  : e", "I Task name : two_ports", "I Subject ID : m7"]
    lines += [
        "I Start date : 2022/05/06 10:00:00",
        "",
        f"S {STATES}",
        "",
        f"E {json.dumps(EVENTS)}",
    ]
    lines.append("V 0 open_ms 30")
    for time_ms, kind, content in happenings():
        if kind == "values":
            lines.append(f"P {time_ms} side:{content['side']} paid:{content['paid']}")
        elif kind in ("set", "print"):
            lines.append(f"V {time_ms} open_ms 20" if kind == "set" else f"P {time_ms} {content}")
        else:
            lines.append(f"D {time_ms} {(STATES | EVENTS)[content]}")
    (folder / "m7.txt").write_text("\n".join([*lines, "V -1 rewards 2", ""]), "utf-8")
    return folder / "m7.txt"


def tsv_rows():
    yield "time", "type", "subtype", "content"
    details = {
        "task_name": "two_ports",
        "subject_id": "m7",
        "start_time": "2022-05-06T10:00:00.000",
    }
    yield from (("0.000", "info", *pair) for pair in details.items())
    yield "0.000", "variable", "run_start", '{"open_ms": 30}'
    for time_ms, kind, content in happenings():
        row = {
            "values": ("variable", "print", json.dumps(content)),
            "set": ("variable", "user_set", '{"open_ms": 20}'),
        }.get(kind, (kind, "input" if kind == "event" else "", content))
        yield f"{time_ms / 1000:.3f}", *row
    yield "6.000", "variable", "run_end", '{"rewards": 2}'
    yield "6.000", "info", "end_time", "2022-05-06T10:00:06.000"


def tsv(folder):
    (folder / "m7.tsv").write_text("".join("\t".join(row) + "\n" for row in tsv_rows()), "utf-8")
    return folder / "m7.tsv"


def resaved(folder):
    with (folder / "m7.csv").open("w", encoding="utf-8-sig", newline="") as file:
        rows = ([time.replace(".", ","), *rest] for time, *rest in tsv_rows())
        csv.writer(file, delimiter=";").writerows(rows)
    return folder / "m7.csv"


formats = pytest.mark.parametrize("save", [txt, tsv, resaved])


@formats
def test_a_session_gives_its_trials_values_and_settings(tmp_path, save):
    session = rig.load(save(tmp_path))
    assert (session.info["subject"], session.info["protocol"]) == ("m7", "two_ports")
    assert session.info["started"] == "2022-05-06T10:00:00" + "+00:00" * (save is not txt)
    trials = session.trials[["start_s", "end_s", "side", "paid"]].to_numpy().tolist()
    assert trials == [[1, 3, "l", 1], [3, 5, "r", 0], [5, 6, "r", 1]]
    assert session.events.time_s.tolist() == [1.5, 3.5, 5.5]
    assert session.states.to_numpy().tolist()[:2] == [[0, "warm_up", 0, 1], [1, "choose", 1, 1.5]]
    assert [each["open_ms"] for each in session.settings.by_trial] == [30, 20, 20]
    assert session.settings.at_start == {"open_ms": 30, "last_read": {"rewards": 2}}
    assert session.printed.text.iloc[-1] == "all done"
    (note,) = session.notes
    assert "begin with 'choose'" in note


@formats
def test_a_folder_of_them_is_analysed_by_a_map_or_by_printed_values(tmp_path, save):
    save(tmp_path)
    (tmp_path / "readme.txt").write_text("Our data\n", "utf-8")
    (tmp_path / "map.yaml").write_text(MAP, "utf-8")
    by_values = Layout({"choice": "side", "rewarded": "paid"})
    for layout in (Layout(map=tmp_path / "map.yaml"), by_values):
        found = read_choices(tmp_path, layout)
        assert (found.choice.tolist(), found.rewarded.tolist()) == ([0, 1, 1], [1, 0, 1])


@pytest.mark.parametrize("save", [txt, tsv])
def test_a_file_cut_anywhere_gives_only_what_happened(tmp_path, save):
    path = save(tmp_path)
    whole, events = path.read_bytes(), rig.load(path).events[["time_s", "event"]]
    for size in range(whole.index(b"1500" if save is txt else b"1.500"), len(whole), 13):
        path.write_bytes(whole[:size])
        kept = rig.load(path).events[["time_s", "event"]].to_numpy().tolist()
        assert kept == events[: len(kept)].to_numpy().tolist()


def test_damage_and_errors_are_named(tmp_path):
    path = txt(tmp_path)
    path.write_text(path.read_text("utf-8") + "D 6100 99\n! ZeroDivisionError\n", "utf-8")
    assert [note.rpartition(": ")[2] for note in rig.load(path).notes[1:]] == [
        "26.",
        "ZeroDivisionError.",
    ]
    path.write_text("I Experiment name  : e\n", "utf-8")
    assert "no state was ever entered" in refusal(path)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["mat", "nwb"])
def test_an_export_keeps_the_events_and_settings(tmp_path, suffix):
    path, out = tsv(tmp_path), tmp_path / f"out.{suffix}"
    command("export", path, "--out", out, "--trial-starts", "choose", *DETAILS)
    assert rig.load(out).events.equals(rig.load(path).events)
    assert [each["open_ms"] for each in rig.load(out).settings.by_trial] == [30, 20, 20]


def test_this_sessions_analog_files_are_named_as_not_read(tmp_path):
    path = txt(tmp_path)
    own = [f"{path.stem}_lick.pca", f"{path.stem}_wheel.data.npy"]
    for name in (*own, "another_lick.pca"):
        path.with_name(name).touch()
    assert f"The analog files were not read: {', '.join(own)}." in rig.load(path).notes
