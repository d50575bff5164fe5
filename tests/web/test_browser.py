"""The page in Chromium."""

import pytest

from rig.lab.concerns import YES
from rig.lab.welfare import top_ups
from rig.web.password import set_password
from tests.lab.bench import wait_for
from tests.lab.watch.listening import underweight
from tests.web.chromium import DESKTOP, PHONE, chromium, resize, tap, text_of
from tests.web.serving import ODD_ID, SCRIPT, page_of, small_lab

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as made:
        yield made


@pytest.fixture
def lab(tmp_path):
    return small_lab(tmp_path / "lab")


def shows(browser, words):
    wait_for(lambda: words in text_of(browser))


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_every_view_is_reached_by_links_and_fits_and_a_note_stays_text(browser, lab, size):
    resize(browser, size)
    underweight(lab)
    with page_of(lab) as address:
        browser.get(address)
        browser.get_log("browser")
        text = text_of(browser)
        assert text.index("m1 weighed 18 g") < text.index("Boxes on") < text.index("Today's water")
        for link, words in (
            ("Water", "1 alarm stands"),
            (ODD_ID, "Last sessions"),
            ("Cohort", "0 of 2 ready"),
            ("m1", SCRIPT),
        ):
            tap(browser, link)
            shows(browser, words)
            assert browser.execute_script("return document.documentElement.scrollWidth") <= size[0]
        first = text_of(browser)
        wait_for(lambda: text_of(browser) != first)  # it stays text once the page is renewed
        assert SCRIPT in text_of(browser) and "<b>bold</b>" in text_of(browser)
        assert browser.title == "(1) m1 · Rig"
        assert browser.get_log("browser") == []
        loaded = browser.execute_script("return performance.getEntries().map(e => e.name)")
        assert all(each.startswith(address) for each in loaded if "//" in each)
        browser.get("about:blank")


def test_it_follows_the_lab_and_says_when_it_no_longer_does(browser, lab):
    set_password(lab.folder, "a-long-password")
    with page_of(lab) as address:
        browser.get(address.replace("//", "//anyone:a-long-password@"))
        shows(browser, "2 of 2 still due")
        top_ups.give(lab, "m1", answers=YES)
        shows(browser, "1 of 2 still due")
        assert "No concern stands" in text_of(browser) and "stale" not in text_of(browser)
    shows(browser, "These data are stale. Rig has not answered since")
    assert "No concern stands" not in text_of(browser)
