"""The language's pages are complete, and their worked examples do what they say."""

import re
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
from tests.manual.pages import PAGES, ROOT, files_of, work_among_files
from tests.task.bench import Watched, scripted

DOCS = ROOT / "docs"
LANGUAGE = ("protocols.md", "schedules.md", "expressions.md")
REFERENCE = "\n".join(PAGES[page] for page in (*LANGUAGE, "protocol-devices.md"))
FILES = files_of("tutorial.md", *LANGUAGE)
PROTOCOLS = [n for n, text in FILES.items() if re.search("^(states|extends):", text, re.M)]


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    work_among_files(("tutorial.md", *LANGUAGE), tmp_path, monkeypatch)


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
    assert not [name for name in names if not re.search(rf"`{name}[`(]|\b{name}:", REFERENCE)]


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
