"""The foot of the window in a lab that shares its colony. Being out of touch needs no server."""

import pytest

from rig.lab.demo import demo_lab
from rig.lab.records import subjects
from rig.lab.records.colony_state import colony_state
from rig.lab.sharing import intake
from rig.lab.storage import colony_tables, facts
from tests.gui.using import add_mouse, dialog, opened, press, reads, said, submit, until
from tests.lab.bench import new_lab


def meet_a_namesake(lab, folder):
    """As an exchange leaves a lab whose m1 is also the id of an animal in the colony."""
    add_mouse(lab, "m1")
    add_mouse(other := new_lab(folder), "m1", baseline_g=31.0)
    with other.reading() as db:
        rows = [row for _, row in facts.after(db)]
    with lab.writing() as db:
        colony_tables.start_over(db, "colony at server")
        intake.take_in(lab, rows, on_server=())


@pytest.mark.slow
def test_the_bar_shows_once_the_lab_has_joined_and_a_clash_is_settled_from_it(qapp, tmp_path):
    with demo_lab() as demo, opened(demo.lab, demo) as window:
        assert not window.colony.isVisible()
        meet_a_namesake(demo.lab, tmp_path)
        reads(window.colony, "1 id to settle")
        assert "none yet" in said(window.colony) and "not sent yet" in said(window.colony)
        press(window.colony, "Colony")
        form = dialog(window, **{"clash m1": "rename"})
        assert "baseline 31 g" in said(form)
        press(form, "Settle")
        reads(form, "cannot be a subject's id")
        submit(window, "Settle", **{"id m1": "m1b"})
        until(lambda: "Out of touch" in said(window.colony))
        assert [subjects.get(demo.lab, name).baseline_g for name in ("m1", "m1b")] == [31, 25]
        assert not colony_state(demo.lab).clashes
