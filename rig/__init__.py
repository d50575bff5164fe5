"""Rig: a controller for rodent behaviour boxes on Bpod and Arduino hardware."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a running box never pays for pandas.
    if name == "load":
        return import_module("rig.formats.load").load
    if name in ("analysis", "sim"):
        return import_module(f"rig.{name}")
    raise AttributeError(f"module 'rig' has no attribute {name!r}")
