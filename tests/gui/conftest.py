"""Where Qt cannot load, each file here is one skipped test, or one failed test in CI."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from rig.gui.application import XCB_PACKAGES, make_application, why_no_qt
from tests.needs import lacking, lacking_a_package


class WithoutQt(pytest.Module):
    """Stands in for a file that cannot be imported."""

    obj = None

    def collect(self):
        def test_needs_qt():
            lacking(why_no_qt())

        return [pytest.Function.from_parent(self, name="test_needs_qt", callobj=test_needs_qt)]


def pytest_pycollect_makemodule(module_path, parent):
    return WithoutQt.from_parent(parent, path=module_path) if why_no_qt() else None


@pytest.fixture(scope="session")
def qapp():
    """Rig's own application, in place of pytest-qt's."""
    return make_application()


@pytest.fixture
def pages_opened(qapp):
    """The files that the window hands to the desktop, in place of a browser's opening."""
    from PyQt5.QtCore import QObject, QUrl, pyqtSlot
    from PyQt5.QtGui import QDesktopServices

    paths = []

    class Desktop(QObject):
        @pyqtSlot(QUrl)
        def show(self, url):
            paths.append(Path(url.toLocalFile()))

    desktop = Desktop()
    QDesktopServices.setUrlHandler("file", desktop, "show")
    yield paths
    QDesktopServices.unsetUrlHandler("file")


@pytest.fixture
def x_display():
    """The environment for a process whose windows open on an X server of this test's own."""
    if not shutil.which("Xvfb"):
        lacking_a_package("an X server", f"xvfb {XCB_PACKAGES}")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-dpi", "96"]
    command += ["-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            display = f":{int(server.stdout.readline())}"
            yield os.environ | {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb"}
        finally:
            server.terminate()
