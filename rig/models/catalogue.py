"""Finds the models: every module of this package that has a tuple called MODELS."""

import pkgutil
import re
from functools import cache
from importlib import import_module
from pathlib import Path

from rig.errors import InputError, suggest
from rig.models.extensions import extend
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


def name_and_options(text: str) -> tuple[str, list[str]]:
    """`DT + two-rates` as `dt` and [`two_rates`]."""
    name, *options = (re.sub(r"[-\s]+", "_", part.strip().casefold()) for part in text.split("+"))
    return name, options


def get_model(model: str | Model) -> Model:
    """The model of that name, with any options after it, as in `dt+bias`."""
    if isinstance(model, Model):
        return model
    key, options = name_and_options(str(model))
    found = all_models().get(_ALIASES.get(key, key))
    if found is None:
        hint = suggest(key, all_models()) or f"; expected one of: {', '.join(all_models())}"
        raise InputError(f"unknown model '{model}'{hint}")
    return extend(found, options, get_model)
