"""Aligning a session with another recorder, by the sync pulses that both saw."""

from rig.formats.sync.alignment import Alignment, align
from rig.formats.sync.matching import NoMatch
from rig.formats.sync.pulses import read_pulses

__all__ = ["Alignment", "NoMatch", "align", "read_pulses"]
