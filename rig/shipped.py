"""Where the protocols, configs and firmware that come with Rig are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "packed" if (_PACKAGE / "packed").is_dir() else _PACKAGE.parent

PROTOCOLS = ROOT / "protocols"
LIBRARY = PROTOCOLS / "library"  # tasks that other labs have published
PROTOCOL_FOLDERS = (PROTOCOLS, LIBRARY)
CONFIGS = ROOT / "configs"
SKETCH = ROOT / "firmware" / "rig"
