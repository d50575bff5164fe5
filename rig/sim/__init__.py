"""A simulated Bpod, the box around it and the animals in it."""

from rig.sim.board.clock import NEVER
from rig.sim.board.device import Device
from rig.sim.board.outputs import Output, ToHost, ToModule

__all__ = ["NEVER", "Device", "Output", "ToHost", "ToModule"]
