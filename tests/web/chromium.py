"""Chromium, with no use of the network."""

import os
import shutil
from contextlib import contextmanager

from tests import needs

PHONE, DESKTOP = (360, 740), (1280, 800)
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


@contextmanager
def chromium():
    needs.program("chromium", "chromium")
    needs.program("chromedriver", "chromium-driver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in _FLAGS.split() + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as made:
        yield made


def resize(browser, size):
    metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": size == PHONE}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def text_of(browser):
    return browser.execute_script("return document.body.innerText")


def tap(browser, words):
    """Follow a link. It is found and clicked in one step, as the page may renew itself between."""
    script = "[...document.links].find(each => each.textContent === arguments[0]).click()"
    browser.execute_script(script, words)
