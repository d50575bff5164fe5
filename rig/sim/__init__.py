"""A simulated Bpod, the box around it and the animals in it."""

from rig.sim.clock import NEVER
from rig.sim.device import Device
from rig.sim.outputs import Output, ToHost, ToModule

__all__ = ["NEVER", "Device", "Output", "ToHost", "ToModule"]
