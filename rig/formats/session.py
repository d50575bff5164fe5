"""A session as pandas tables, whichever kind of file it came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Session:
    """docs/data.md describes the columns."""

    path: Path
    info: dict[str, Any]  # as in session.json
    trials: pd.DataFrame
    events: pd.DataFrame
    states: pd.DataFrame
    water: pd.DataFrame = field(default_factory=pd.DataFrame)  # one row for each opening
    # Rig's own sessions only: the journal's first record, and its last `connected` record.
    header: dict[str, Any] = field(default_factory=dict)
    connection: dict[str, Any] = field(default_factory=dict)
