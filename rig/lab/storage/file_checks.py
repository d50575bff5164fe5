"""Checking a curriculum or a lab settings file, for `rig check` and `rig doctor`."""

from pathlib import Path

from rig.lab.storage.curriculum import load_curriculum
from rig.lab.storage.folder import LabFolder
from rig.lab.storage.settings import LabSettings, load_settings
from rig.yamlfile import Document, read_yaml

_SETTINGS_KEYS = LabSettings.model_fields.keys() - {"format", "species"}  # animals have a species


def is_lab_file(document: Document) -> bool:
    """Whether it is a curriculum or a lab's settings. A protocol has `states`, and is neither."""
    keys = document.data.keys()
    return bool(keys & {"stages", *_SETTINGS_KEYS}) and not keys & {"states", "extends"}


def check_file(path: Path, lab: LabFolder | None = None) -> None:
    """Raises `FileProblems`. A curriculum's protocols are sought beside it, then in `lab`."""
    if "stages" not in read_yaml(path).data:
        load_settings(path)
        return
    here = path.resolve().parent
    beside = LabFolder(here.parent if here.name == "curricula" else here)
    labs = [beside, lab] if lab else [beside]
    load_curriculum(path).check([each.protocols for each in labs], [each.boxes for each in labs])
