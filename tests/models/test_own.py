import json
import re
from pathlib import Path

import pytest

from rig import analysis
from rig.errors import InputError
from rig.models import Chooser
from tests.analysis.commands import rig

DOCS = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
WSLS = re.search(r'title="wsls.py"\n("""Win-stay.*?)```', DOCS, re.DOTALL)[1]


@pytest.fixture
def write(tmp_path):
    def write(text=WSLS):
        (path := tmp_path / "my+models.py").write_text(text, encoding="utf-8")
        return path

    return write


@pytest.mark.slow
def test_the_manuals_model_is_fitted_and_compared_from_its_file_with_options(write, tmp_path):
    path, table = write(), tmp_path / "trials.csv"
    analysis.simulate(f"{path}+bias", {"bias": 0.7}, sessions=5).table().to_csv(table)
    found = json.loads(rig("fit", table, "--model", f"{path}:WSLS+bias", "--json"))
    assert found["model"] == "wsls+bias"
    assert found["parameters"] == pytest.approx({"beta": 2.0, "bias": 0.7}, abs=0.15)
    ranked = json.loads(rig("compare", table, "--model", "fq", "--model", path, "--json"))
    assert list(ranked["models"]) == ["wsls", "fq"]


@pytest.mark.slow
def test_other_processes_fit_a_files_model_alike(write):
    path = write()
    data = analysis.simulate(path, sessions=3)
    here, there = (
        analysis.fit_by(data, "session", f"{path}+lapse", workers=analysis.Workers(jobs)).rows()
        for jobs in (1, 2)
    )
    assert here == there


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MODELS =", "MODEL =", "must set MODELS"),
        ("parameters[0] *", "parameters[3] *", r"line \d+: IndexError"),
        ("def learn(", "def learn((", "SyntaxError"),
        ('"wsls"', '"dt"', "already a model 'dt'"),
        ("return 0.0", "return float(__import__('decimal').Decimal(0))", "cannot be compiled"),
        ("learn),\n", "learn),\n)\nMODELS += (MODELS[0].variant({}, name='b'),\n", "wsls, b; name"),
    ],
)
def test_a_mistake_in_a_model_file_is_named(write, old, new, message):
    with pytest.raises(InputError, match=message):
        analysis.fit(analysis.simulate(), write(WSLS.replace(old, new)))


def test_a_virtual_animals_model_never_runs_a_file(write, tmp_path):
    path = write(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{WSLS}")
    with pytest.raises(InputError, match="unknown model"):
        Chooser(str(path))
    assert not (tmp_path / "ran").exists()
