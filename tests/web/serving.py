"""The page, served on loopback from a thread of this process."""

import threading
from contextlib import contextmanager

from rig.lab.colony import remarks
from rig.lab.lab import Lab
from rig.lab.watch.keeper import Keeper
from rig.lab.watch.settings import PageSettings
from rig.web.server import PageServer
from tests.lab.bench import add_mouse

PASSWORD = "correct hörse"
SCRIPT = '<script>document.title = "broken into"</script><img src=x onerror="alert(1)">'
ODD_ID = "m #2+"
ROUTES = ("", "water", "cohort", "mouse?id=m1", "static/page.css", "static/live.js")


def small_lab(path):
    lab = Lab.at(path, "AB")
    lab.create()
    add_mouse(lab, "m1", strain="<b>bold</b>")
    add_mouse(lab, ODD_ID)
    remarks.note_subject(lab, "m1", SCRIPT)
    return lab


@contextmanager
def page_of(lab, **settings):
    """Yields the page's address."""
    stop = threading.Event()
    with Keeper(lab) as keeper:
        server = PageServer(keeper, PageSettings(**settings).model_copy(update={"port": 0}))
        address = server.listen()
        thread = threading.Thread(target=server.serve_until, args=(stop.wait,))
        thread.start()
        try:
            yield address
        finally:
            stop.set()
            thread.join()
