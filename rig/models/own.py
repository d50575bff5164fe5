"""A lab's own models, from a Python file named as in `--model wsls.py` or `models.py:wsls+bias`.

Reading the file runs it. So only an analysis that is given its name does so: `get_model`, which
serves the names in YAML files, never does.
"""

import math
import os
import re
import runpy
import traceback
from dataclasses import replace
from functools import cache
from pathlib import Path

from rig.errors import InputError, suggest
from rig.models.catalogue import all_models, get_model, name_and_options
from rig.models.extensions import extend
from rig.models.model import Model

ModelName = str | os.PathLike[str] | Model
_FILE = re.compile(r"(?is)(?P<path>.*\.py)(?::|(?=\+)|$)(?P<rest>[^/\\]*)")


def load_models(name: ModelName) -> list[Model]:
    """The model of that name or, for a file with no name after it, all of the file's."""
    if isinstance(name, Model):
        return [name]
    match = _FILE.fullmatch(text := str(name).strip())
    if not match:
        return [get_model(text)]
    path = Path(match["path"]).expanduser()
    if not path.is_file():
        raise InputError(f"there is no model file {path}")
    known = _models_in(path.resolve(), path.stat().st_mtime_ns)
    wanted, options = name_and_options(match["rest"])
    if wanted and wanted not in known:
        raise InputError(f"{path} has no model '{wanted}'{suggest(wanted, known)}")
    return [extend(known[key], options, get_model) for key in ([wanted] if wanted else known)]


def load_model(name: ModelName) -> Model:
    """One model, by its name or from a file."""
    first, *others = load_models(name)
    if others:
        names = ", ".join(model.name for model in (first, *others))
        raise InputError(f"{name} holds {names}; name one, as in FILE.py:{first.name}")
    return first


@cache
def _models_in(path: Path, changed_ns: int) -> dict[str, Model]:
    try:
        listed = runpy.run_path(str(path)).get("MODELS")
    except Exception as error:
        raise InputError(_blame(path, error)) from None
    listed = [listed] if isinstance(listed, Model) else listed
    if not isinstance(listed, tuple | list) or {type(one) for one in listed} != {Model}:
        raise InputError(f"{path} must set MODELS to a tuple of Model; see docs/models.md")
    known: dict[str, Model] = {}
    for model in listed:
        key = name_and_options(model.name)[0]
        if key in known or key in all_models():
            raise InputError(
                f"{path}: there is already a model '{model.name}'; choose another name"
            )
        _try_out(path, model)
        nests = {
            known.get(name_and_options(inner)[0], inner) if isinstance(inner, str) else inner: how
            for inner, how in model.nests.items()
        }
        known[key] = replace(model, nests=nests)
    return known


def _try_out(path: Path, model: Model) -> None:
    """A few trials in plain Python, whose errors are far easier to read than a compiler's."""
    for row in model.table:
        low, high = row.limits
        if row.name != row.name.casefold():
            raise InputError(f"{path}: write the parameter '{row.name}' in lower case")
        if not (low <= row.default <= high and math.isfinite(high - low)):
            raise InputError(
                f"{path}: {row.name} needs finite limits with its default between them"
            )
    try:
        vector = model.vector(model.values())
        state = model.start(vector, 0)
        for choice, reward in ((0, 0), (1, 1), (1, 0), (0, 1), (0, 0)):
            if math.isnan(model.drive(state, vector, 0.0)):
                raise ValueError(f"the drive of {model.name} is not a number")
            state = model.learn(state, vector, choice, reward)
    except Exception as error:
        raise InputError(_blame(path, error)) from None


def _blame(path: Path, error: Exception) -> str:
    frames = [one for one in traceback.extract_tb(error.__traceback__) if one.filename == str(path)]
    where = f"{path}, line {frames[-1].lineno}" if frames else str(path)
    return f"{where}: {type(error).__name__}: {error}"
