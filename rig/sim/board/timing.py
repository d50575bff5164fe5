"""The time that a real board and its USB link take, which the ideal simulated board leaves out."""

from typing import Annotated

from pydantic import Field

from rig.yamlfile import Seconds, Section, quantity


class Timing(Section):
    """How long a simulated board takes. docs/simulation.md explains each key."""

    load: Seconds = Field(default=0, le=1)  # to load any description
    load_per_kb: Seconds = Field(default=0, le=1)  # and so much more for each 1,000 bytes of it
    usb_delay: Seconds = Field(default=0, le=0.1)  # each way
    # The share by which the board's clock runs fast, or slow if it is negative.
    drift: Annotated[float, quantity("", signed=True)] = Field(default=0, ge=-0.5, le=0.5)

    def load_s(self, description_bytes: int) -> float:
        """How long the board is deaf while it loads a description of this size."""
        return self.load + self.load_per_kb * description_bytes / 1000
