"""The tutorial's and the reference's examples. A block with a title is a file."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from rig import shipped
from rig.sim.animals.catalogue import load_animal
from rig.sim.simulate import with_animal
from rig.task.box import BoxFile
from rig.task.check import load_task
from rig.task.diagram.picture import diagram_svg
from rig.task.expressions.functions import FUNCTIONS
from rig.task.reading.json_schema import json_schema
from rig.task.reading.schema import ProtocolFile
from rig.yamlfile import read_yaml
from tests.task.bench import Watched, install_schedules, rig_command, scripted

DOCS = Path(__file__).parents[1] / "docs"
DEVICES = (DOCS / "protocol-devices.md").read_text(encoding="utf-8")
TUTORIAL, *_PAGES = (
    (DOCS / name).read_text(encoding="utf-8")
    for name in ("tutorial.md", "protocols.md", "schedules.md", "expressions.md")
)
REFERENCE = "\n".join(_PAGES)
BLOCKS = re.findall(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', TUTORIAL + REFERENCE, re.M | re.S)
FILES = {name: text for _, name, text in BLOCKS if name}
PROTOCOLS = [n for n, text in FILES.items() if re.search("^(states|extends):", text, re.M)]
SESSIONS = [text for language, _, text in BLOCKS if language == "console"]


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    (project,) = (tomllib.loads(text)["project"] for kind, _, text in BLOCKS if kind == "toml")
    points = project["entry-points"]["rig.schedules"]
    install_schedules(tmp_path, monkeypatch, "drift", FILES["drift.py"], points)
    monkeypatch.chdir(tmp_path)


def test_every_yaml_example_is_a_whole_file():
    assert all(name for language, name, _ in BLOCKS if language == "yaml")


@pytest.mark.parametrize("session", SESSIONS, ids=lambda text: text.splitlines()[0])
def test_commands_print_what_the_page_shows(session, capsys, monkeypatch):
    for part in session.split("$ rig ")[1:]:
        command, *shown = part.splitlines()
        status, out, err = rig_command(capsys, monkeypatch, *shlex.split(command))
        assert (status, err) == (int("slips" in command), "")
        lines = iter(out.splitlines())
        for wanted in shown:
            pattern = ".*".join(map(re.escape, wanted.strip().split("...")))
            assert any(re.fullmatch(pattern, line.strip()) for line in lines), (wanted, out)


@pytest.mark.parametrize("name", [name for name in PROTOCOLS if name != "slips.yaml"])
def test_example_passes_the_check_and_runs_with_a_virtual_mouse(name, tmp_path):
    task = load_task(name, overrides={"stop.trials": "5"}, board="")
    summary = with_animal(task, load_animal("tireless"), 1).run(tmp_path / "session")
    assert (summary.trials, summary.as_json()["end_reason"]) == (5, "trials")


def test_json_schema_accepts_every_example_and_shipped_protocol():
    Draft7Validator.check_schema(json_schema())
    validator = Draft7Validator(json_schema())
    for path in [*map(Path, PROTOCOLS), *shipped.PROTOCOLS.rglob("*.yaml")]:
        assert not list(validator.iter_errors(read_yaml(path).data)), path


def test_tutorial_shows_the_diagram_that_rig_draws():
    shown = (DOCS / "tutorial-light.svg").read_text(encoding="utf-8")
    assert shown == diagram_svg(load_task("light.yaml"))


def test_reference_names_every_key_function_and_shipped_protocol():
    schema = ProtocolFile.model_json_schema()
    models = [schema, *schema["$defs"].values()]
    keys = {key for model in models for key in model["properties"]} - {"value"}
    names = {
        *keys,
        *BoxFile.model_fields,
        *FUNCTIONS,
        *(p.stem for p in shipped.PROTOCOLS.glob("*.yaml")),
    }
    assert not [
        name for name in names if not re.search(rf"`{name}[`(]|\b{name}:", REFERENCE + DEVICES)
    ]


def test_progressive_ratio_pays_only_once_each_ratio_is_met(tmp_path):
    pokes, time_s = [], 0
    for lefts in (1, 2, 4, 5):  # the last is one short
        pokes += [(time_s + 0.5 + n / 4, "left") for n in range(lefts)] + [(time_s + 3, "center")]
        time_s += 6
    task = load_task("progressive_ratio.yaml", overrides={"give_up": "20 s"})
    run = Watched(scripted(task, pokes, until=60), tmp_path / "session")
    assert list(run.trials.ratio) == [1, 2, 4]
    assert run.ons("Valve2") == [3, 9, 15]
    assert list(run.trials.work_time_s) == pytest.approx([0.0001, 0.2501, 0.7501])
    assert run.info["end_reason"] == "idle"


def test_match_to_position_pays_matches_and_repeats_errors_in_the_dark(tmp_path):
    task = load_task("match_to_position.yaml", overrides={"stop.trials": "40"})
    run = Watched(with_animal(task, load_animal("tireless"), 2), tmp_path / "session")
    trials = run.trials
    assert list(trials.water_ul > 0) == list(trials.choice == trials["sample"])
    after_error = trials.correct.shift() == 0
    assert 5 < after_error.sum() == trials.correction.sum()
    assert trials["sample"][after_error].equals(trials["sample"].shift()[after_error])
    remembered = run.states[run.states.state == "remember"]
    assert list(remembered.end_s - remembered.start_s) == pytest.approx(list(trials.delay_s))
    assert {(round(time_s, 4), 0) for time_s in run.entered("mismatch")} <= set(run.pin("PWM4"))
    assert trials.accuracy.iloc[-1] == pytest.approx(trials.correct[trials.correction == 0].mean())
