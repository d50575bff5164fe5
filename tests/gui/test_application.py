"""Starting Qt, in processes of their own: a failure would abort this one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.system_calls import ask_to_end, press_ctrl_c

ROOT = Path(__file__).parents[2]
START = """
import sys
from rig.errors import RigError
from rig.gui.application import make_application, run
try:
    application = make_application(or_offscreen="--or-offscreen" in sys.argv)
except RigError as error:
    sys.exit(str(error))
print(application.platformName(), application.style().objectName(), flush=True)
"""
SHOW = """
from PyQt5.QtCore import QTimer
from PyQt5.QtWidgets import QWidget
class Window(QWidget):
    def closeEvent(self, event):
        print("closed")
window = Window()
window.show()
"""

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems have a screen")


def without_screen(**more):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE", "QT_QPA_PLATFORM", "CI")
    return {name: value for name, value in os.environ.items() if name not in unset} | more


def python(*arguments, env=None):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=env, cwd=ROOT, capture_output=True, encoding="utf-8")


def qt_that_raises(folder, error):
    """The environment of a computer on which importing Qt fails in this way."""
    (folder / "PyQt5.py").write_text(f"raise {error!r}", encoding="utf-8")
    return without_screen(PYTHONPATH=str(folder))


NO_LIBGL = ImportError("libGL.so.1: cannot open shared object file: No such file or directory")


@linux_only
@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({}, "There is no display"),
        ({"DISPLAY": "nonsense"}, "The display 'nonsense' cannot be opened"),
        ({"QT_QPA_PLATFORM": "xbc"}, "platform 'xbc'"),
    ],
)
def test_no_screen_is_explained_or_replaced_on_request(environment, message):
    refused = python("-c", START, env=without_screen(**environment))
    assert (refused.returncode, refused.stdout) == (1, "")
    assert message in refused.stderr
    assert "Traceback" not in refused.stderr
    drawn = python("-c", START, "--or-offscreen", env=without_screen(**environment))
    assert drawn.stdout == "offscreen fusion\n"


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (ModuleNotFoundError("No module named 'PyQt5'"), "PyQt5, which is not installed"),
        (NO_LIBGL, "system library libGL.so.1"),
        (ImportError("DLL load failed"), "DLL load failed"),
    ],
)
def test_qt_that_does_not_load_is_explained(tmp_path, error, message):
    refused = python("-c", START, "--or-offscreen", env=qt_that_raises(tmp_path, error))
    assert refused.returncode == 1
    assert message in refused.stderr
    assert "Traceback" not in refused.stderr


@linux_only
def test_a_library_that_the_x_plugin_lacks_is_named(tmp_path):
    from PyQt5.QtCore import QLibraryInfo

    real = Path(QLibraryInfo.location(QLibraryInfo.PluginsPath), "platforms", "libqxcb.so")
    (tmp_path / real.name).write_bytes(real.read_bytes().replace(b"libQt5XcbQpa", b"libNotHere12"))
    environment = without_screen(DISPLAY="nonsense", QT_QPA_PLATFORM_PLUGIN_PATH=str(tmp_path))
    refused = python("-c", START, env=environment)
    assert "system library libNotHere12.so.5" in refused.stderr
    assert "apt install" in refused.stderr


@linux_only
def test_a_window_opens_on_a_real_display_rather_than_offscreen(x_display):
    del x_display["QT_QPA_PLATFORM"]
    x_display.pop("XDG_SESSION_TYPE", None)
    script = START + SHOW + "QTimer.singleShot(0, window.close)\nrun(application)"
    done = python("-c", script, "--or-offscreen", env=x_display)
    assert (done.returncode, done.stdout) == (0, "xcb fusion\nclosed\n")


@pytest.mark.parametrize("signal_to", [press_ctrl_c, ask_to_end])
def test_a_signal_closes_the_windows_and_returns(signal_to):
    script = (
        START + SHOW + "QTimer.singleShot(0, lambda: print('up', flush=True))\nrun(application)"
    )
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        process.stdout.readline()
        assert process.stdout.readline() == "up\n"
        signal_to(process)
        assert (process.stdout.read(), process.wait()) == ("closed\n", 0)


def test_an_error_in_a_slot_is_printed_and_the_window_lives_on():
    slots = "QTimer.singleShot(0, lambda: 1 / 0)\nQTimer.singleShot(20, window.close)\n"
    done = python("-c", START + SHOW + slots + "run(application)")
    assert (done.returncode, done.stdout.split()[-1]) == (0, "closed")
    assert "ZeroDivisionError" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("ci", "status", "word"), [("", 0, "1 skipped"), ("true", 1, "1 failed")])
def test_without_qt_these_tests_skip_except_in_ci(tmp_path, ci, status, word):
    environment = qt_that_raises(tmp_path, NO_LIBGL) | {"CI": ci}
    options = ["-rs", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}"]
    done = python("-m", "pytest", *options, __file__, env=environment)
    assert done.returncode == status
    assert word in done.stdout
    assert "libGL.so.1" in done.stdout
