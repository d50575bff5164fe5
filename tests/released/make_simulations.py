"""Writes simulations.json. It needs commit a73c7a2 of Rig; see README.md."""

import csv
import hashlib
import json
import sys
import tempfile
from pathlib import Path

from typer.testing import CliRunner

from rig import shipped
from rig.cli import app

BOARDS = ("r0.5-v22", "r2.5-v23", "mega")
TABLES = ("trials", "events", "states")


def fingerprint(path, columns=None):
    """A table's size and digest. Only `columns` count, so that a table may gain others."""
    with path.open(encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file)
        columns = columns or reader.fieldnames
        rows = [[row[name] for name in columns] for row in reader]
    digest = hashlib.sha256(json.dumps(rows).encode()).hexdigest()
    return {"columns": ",".join(columns), "rows": len(rows), "sha256": digest}


def simulations():
    for seed, protocol in enumerate(sorted(shipped.PROTOCOLS.glob("*.yaml")), start=1):
        for board in BOARDS:
            command = f"simulate {protocol.stem} --board {board} --seed {seed} --trials 160"
            with tempfile.TemporaryDirectory() as folder:
                result = CliRunner().invoke(app, [*command.split(), "--out", folder])
                assert result.exit_code == 0, (command, result.exception)
                yield command, {name: fingerprint(Path(folder, f"{name}.csv")) for name in TABLES}


if __name__ == "__main__":
    lines = [f"{json.dumps(command)}: {json.dumps(tables)}" for command, tables in simulations()]
    Path(sys.argv[1], "simulations.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
