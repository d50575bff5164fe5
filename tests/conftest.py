import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from rig.gui.application import why_no_qt

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["PYTEST_QT_API"] = "pyqt5"
pytest_plugins = [] if why_no_qt() else ["pytestqt.plugin"]

# Under nohup, the programs that tests start would inherit deafness to a closed terminal.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_lab(tmp_path_factory, monkeypatch):
    """No test may touch the real lab folder."""
    monkeypatch.setenv("RIG_LAB", str(tmp_path_factory.mktemp("lab")))
