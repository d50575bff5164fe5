"""Finds the models: every module of this package that has a tuple called MODELS."""

import pkgutil
import re
from functools import cache
from importlib import import_module
from pathlib import Path

from rig.errors import InputError, suggest
from rig.models.model import Model

_ALIASES = {"dt_mouse": "dt", "f_q": "fq", "f_q_up": "fq_up", "f_q_wc": "fq_wc"}


@cache
def all_models() -> dict[str, Model]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    return {
        model.name: model
        for module in modules
        for model in getattr(import_module(f"rig.models.{module.name}"), "MODELS", ())
    }


def get_model(model: str | Model) -> Model:
    """The model of that name, in any letter case and with hyphens or underscores."""
    if isinstance(model, Model):
        return model
    key = re.sub(r"[-\s]+", "_", str(model).strip().casefold())
    found = all_models().get(_ALIASES.get(key, key))
    if found is None:
        hint = suggest(key, all_models()) or f"; expected one of: {', '.join(all_models())}"
        raise InputError(f"unknown model '{model}'{hint}")
    return found
