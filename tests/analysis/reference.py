"""The reference values, and their parameters under Rig's names."""

import json
from pathlib import Path

REFERENCE = json.loads(Path(__file__).with_name("reference_values.json").read_text("utf-8"))
_RENAMED = {"c": "baseline", "C": "ceiling"}


def ours(parameters):
    return {_RENAMED.get(name, name.lower()): value for name, value in parameters.items()}
