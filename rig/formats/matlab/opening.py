"""Opening a .mat file of either format. Everything in Rig that reads one starts here."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from rig.formats.matlab import Struct, level5


def open_mat(path: Path) -> AbstractContextManager[Struct[Any]]:
    """The file's variables by name, which can be read until the `with` block ends.

    They are read as they are used, so damage can raise anywhere in the block.
    """
    with path.open("rb") as file:
        if not file.read(10).startswith(b"MATLAB 7.3"):
            return nullcontext(level5.read_variables(path))
    from rig.formats.matlab.hdf5 import open_variables  # h5py is slow to import

    return open_variables(path)
