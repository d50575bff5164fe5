"""`rig check`, `rig new`, `rig schema` and `rig simulate --pokes`."""

import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from rig import shipped
from rig.task.check import load_task
from rig.yamlfile import parse_yaml
from tests.task.bench import rig_command

VI = (shipped.PROTOCOLS / "vi.yaml").read_text(encoding="utf-8")


@pytest.fixture
def rig(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return partial(rig_command, capsys, monkeypatch)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.slow
def test_every_shipped_file_passes_as_its_own_kind(rig):
    files = [*shipped.PROTOCOLS.glob("*.yaml"), *shipped.CONFIGS.rglob("*.yaml")]
    status, out, _ = rig("check", *files)
    kinds = {"protocols": "a protocol", "boxes": "a box", "mice": "a virtual animal"}
    assert status == 0, out
    for file, line in zip(files, out.splitlines(), strict=True):
        assert line.startswith(f"OK {file}: {kinds.get(file.parent.name, 'a ')}")


def test_all_problems_of_all_files_come_at_once_each_at_its_line(rig):
    files = [
        write("p.yaml", VI.replace("[center]", "[centre]")),
        write("child.yaml", "format: 1\nextends: p"),
        write("box.yaml", "format: 1\nprots: {left: 1}\nlatch: BNC1"),
        write("mouse.yaml", "format: 1\nextends: dt\ndrink_time: 1"),
        write("rat.yaml", "format: 1\nextends: rat\nsippers: [left, left]"),
        write("pokes.yaml", "pokes:\n- {at: 1 s, port: centre}\n- {at: 1.05 s, port: centre}"),
        write("stages.yaml", "format: 1\nstages: 3"),
        write("uses.yaml", "format: 1\nextends: vi\ndefaults: {mouse: rat}"),
        "vi",
    ]
    status, out, err = rig("check", *files)
    places = [re.match(r"\w+\.yaml:\d+|OK", line)[0] for line in out.splitlines()]
    assert (status, err) == (1, "")
    assert " ".join(places).replace(".yaml", "") == (
        "p:27 p:30 box:2 mouse:3 rat:3 pokes:2 pokes:3 pokes:3 stages:2 uses:3 OK"
    )


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["nothing.yaml", "vi"], 2, "there is no .* file nothing.yaml"),
        (["vii"], 2, "did you mean 'vi'"),
        (["."], 2, "unknown protocol"),
        (["vi", "--board", "r1.0"], 2, "did you mean 'r1.0-v2"),
        (["vi", "--box", "nowhere"], 2, "unknown box"),
        (["vi", "--set", "reward=3"], 2, "needs a unit"),
        (["vi", "--set", "hold_min=1s"], 1, r"vi.yaml:\d+: the lower limit"),
        (["pavlovian", "--set", "pulse_rate=1Hz"], 1, "can end while the timer"),
        (["go_no_go", "--box", "default"], 1, "unknown output 'tone'"),
        (["vi", "--board", "mega"], 0, "for the box default on mega"),
    ],
)
def test_options_and_exit_statuses(rig, words, status, said):
    found, out, err = rig("check", *words)
    assert found == status and re.search(said, err if status == 2 else out), (out, err)


def test_a_file_of_the_lab_is_checked_by_its_bare_name_unless_there_is_one_here(rig):
    rig("init", "--lab", "lab")
    rig("new", "mine", "--lab", "lab")
    status, out, _ = rig("check", "curriculum.yaml", "mine.yaml", "--lab", "lab")
    assert (status, out.count(str(Path("lab").resolve()))) == (0, 2)
    write("mine.yaml", VI)
    assert rig("check", "mine.yaml", "--lab", "lab")[1].startswith("OK mine.yaml")


def test_a_file_named_without_its_ending_is_pointed_to(rig):
    write("mine.yaml", VI)
    status, _, err = rig("simulate", "mine")
    assert status == 2 and "write mine.yaml" in err


def test_a_first_attempt_is_told_how_to_mend_it(rig):
    write("five.yaml", "format: 1\nports: {hole: 5}")
    miss = "{light: {left: off}, record: {outcome: omission}, after: {1 s: end}}"
    write("task.yaml", f"format: 1\nstates:\n  miss: {miss}")
    out = rig("check", "five.yaml", "task.yaml")[1]
    assert "no input Port5; r2.5-v23 is assumed unless 'board' names another" in out
    assert "unknown name 'off'; write true or false" in out
    assert "did you mean 'miss'? If it is meant as a word, list it under 'labels'" in out


def test_lab_protocol_and_box_are_found_by_name(rig):
    write("lab/protocols/ours.yaml", "format: 1\nextends: vi\ndefaults: {box: wide}")
    write(
        "lab/boxes/wide.yaml", "format: 1\nboard: R1.0-v22\nports: {left: 1, center: 5, right: 8}"
    )
    assert "for the box wide on r1.0-v22" in rig("check", "ours", "--lab", "lab")[1]
    status, out, _ = rig("check", "ours", "wide", "--lab", "lab", "--board", "r2.5-v23")
    assert (status, out.count("wide.yaml:3: the board has no input Port")) == (1, 2)


@pytest.mark.parametrize("command", [["simulate"], ["run", "--subject", "test", "--port", "none"]])
def test_sessions_make_the_same_check_first(rig, command):
    write("p.yaml", VI.replace("then: leave_left", "then: choose"))
    status, _, err = rig(*command, "p.yaml", "--out", "session")
    assert status and err == rig("check", "p.yaml")[1] and not Path("session").exists()


def test_protocol_as_people_save_it_gives_the_same_tables(rig):
    typed = VI
    for clean, as_typed in [
        ("default: 2 uL", "default: 2 μL"),
        ("max: 10 uL", "max: 10µl"),
        ("min: 0.5 uL", "min: 0.5ul"),
        ("default: 0.2 s", "default: 200ms"),
        ("default: 0.4 s", "default: 4e-1 s"),
        ("[0.1, 0.4]", "[1e-1,40%]"),
        ("interruptible: true", "interruptible: Yes"),
        ("hold_min", "durée"),
        ("\n", "\r\n"),
    ]:
        typed = typed.replace(clean, as_typed)
    for name, out in ((write("my tâches/v i.YML", "\ufeff" + typed), "a"), ("vi", "b")):
        assert rig("simulate", name, "--seed", 5, "--trials", 60, "--out", out)[0] == 0
    assert Path("a/trials.csv").read_bytes() == Path("b/trials.csv").read_bytes()


def test_check_of_a_protocol_loads_nothing_heavy():
    code = (
        "import sys, atexit, rig.cli; atexit.register(lambda: print(*sys.modules)); rig.cli.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "check", "vi"], capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stdout.startswith("OK")
    assert not {"numpy", "pandas", "matplotlib", "PyQt5", "sqlite3"} & set(done.stdout.split())


@pytest.mark.parametrize("source", sorted(path.stem for path in shipped.PROTOCOLS.glob("*.yaml")))
@pytest.mark.parametrize("how", [[], ["--extend"]])
def test_new_protocol_is_its_source_and_points_at_a_schema_that_accepts_it(rig, source, how):
    status, out, _ = rig("new", "my task", "--from", source, *how)
    path = Path(out.strip())
    assert (status, path) == (0, Path(os.environ["RIG_LAB"]).resolve() / "protocols/my task.yaml")
    assert load_task(path).parameters == load_task(source).parameters
    text = path.read_text(encoding="utf-8")
    beside = path.with_name(re.match(r"# yaml-language-server: \$schema=(.*)", text)[1])
    Draft7Validator(json.loads(beside.read_bytes())).validate(parse_yaml(text, "new").data)


def test_new_never_overwrites_and_does_not_hide_a_shipped_protocol_with_another(rig):
    write("mine.yaml", "precious")
    assert rig("new", "mine.yaml")[0] == 2 and Path("mine.yaml").read_bytes() == b"precious"
    assert "pairs" in load_task(rig("new", "vi")[1].strip()).parameters


@pytest.mark.parametrize("how", [[], ["--extend"]])
def test_new_protocol_elsewhere_still_finds_what_it_extends(rig, how):
    write("a b/base.yaml", "format: 1\nextends: vi\nparameters: {reward: 3 uL}")
    write("a b/child.yaml", "format: 1\nextends: base")
    assert rig("new", "copy.yaml", "--from", "a b/child.yaml", *how)[0] == 0
    assert load_task("copy.yaml").parameters["reward"].value == 3


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("format: 1", "format: 2"),
        ("light:", "ligth:"),
        ("{port: left, ", "{"),
        ("{bait:", "{bate:"),
        ("interruptible: true", "interruptible: 3 s"),
        ("idle: idle_limit", "idle: null"),
    ],
)
def test_schema_refuses_what_an_editor_should_mark(rig, right, wrong):
    validator = Draft7Validator(json.loads(rig("schema")[1]))
    assert validator.is_valid(parse_yaml(VI, "vi").data)
    assert not validator.is_valid(parse_yaml(VI.replace(right, wrong), "vi").data)


def test_scripted_pokes_give_a_timeline_with_units(rig):
    pokes = """pokes:
      - {at: 1.5 s, port: right}
      - {at: 0.1 s, port: center, for: 50ms}
      - {at: 0.5 s, port: center, for: 0.5 s}"""
    settings = ["pairs=[[0, 1]]", "hold_min=0.3s", "hold_max=0.3s"]
    words = [word for setting in settings for word in ("--set", setting)]
    status, out, _ = rig("simulate", "vi", "--pokes", write("pokes.yaml", pokes), *words)
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0 and lines[0].endswith("baited_right = true, hold = 0.3 s")
    wanted = [
        "0.1500 s -> wait [center.light]",
        "0.8000 s -> choose [left.light, right.light]",
        "1.5000 s water: 2 µL at right",
        "1.6001 s measured: reaction = 0.5 s",
    ]
    assert [line for line in lines if line in wanted] == wanted


def test_poke_after_the_scripts_end_is_a_mistake(rig):
    write("pokes.yaml", "until: 1 s\npokes:\n- {at: 2 s, port: left}")
    assert rig("check", "pokes.yaml")[1].startswith("pokes.yaml:3: this poke comes after 'until'")
