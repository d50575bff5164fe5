"""A seed gives the tables that it gave in release 0.1.0."""

import json

import pytest
from typer.testing import CliRunner

from rig.cli import app
from tests.released.make_simulations import fingerprint
from tests.released.unpack import HERE

SIMULATIONS = json.loads((HERE / "simulations.json").read_bytes())


@pytest.mark.parametrize("command", SIMULATIONS)
def test_a_seed_gives_the_released_tables(command, tmp_path):
    verb, name, *options = command.split()
    copy = HERE / "protocols" / f"{name}.yaml"  # of a protocol whose rules have since changed
    words = [verb, str(copy) if copy.exists() else name, *options]
    result = CliRunner().invoke(app, [*words, "--out", str(tmp_path)])
    assert result.exit_code == 0, result.exception
    for table, released in SIMULATIONS[command].items():
        assert fingerprint(tmp_path / f"{table}.csv", released["columns"].split(",")) == released
