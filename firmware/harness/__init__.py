"""Ways to run the firmware with no board. `make -C firmware harness` builds what they need."""

from pathlib import Path

BUILD = Path(__file__).parents[1] / "build"
IMAGE = BUILD / "rig.hex"
