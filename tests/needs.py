"""What a test does when the machine lacks something: skip for users, and fail in CI."""

import os
import shutil

import pytest

from tests.system_calls import UNDER_WINE


def lacking(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def lacking_a_package(what, package):
    """Under Wine no program of Debian's can be had, and CI has already run the test on Linux."""
    stop = pytest.skip if UNDER_WINE else lacking
    stop(f"needs {what} (Debian: {package})")


def program(name, package):
    """The path of a program that comes in that Debian package."""
    return shutil.which(name) or lacking_a_package(name, package)
