"""Pictures of the page on the demo lab:  python -m tests.web.pictures [FOLDER]

It makes the manual's picture, and in FOLDER one of each view at each width.
"""

import io
import sys
from pathlib import Path

from PIL import Image

from rig.lab.colony import remarks
from rig.lab.demo import demo_lab
from tests.lab.watch.listening import Listener, write_alerts
from tests.web.chromium import DESKTOP, PHONE, chromium, resize
from tests.web.serving import page_of

MANUAL = Path(__file__).parents[2] / "docs" / "pictures" / "page.png"
VIEWS = {"now": "", "cohort": "cohort", "mouse": "mouse?id=M106", "water": "water"}
GAP = 16


def side_by_side(pictures, path):
    width = sum(each.width + GAP for each in pictures) - GAP
    whole, left = Image.new("RGB", (width, pictures[0].height), "#9aa5b1"), 0
    for each in pictures:
        whole.paste(each, (left, 0))
        left += each.width + GAP
    whole.quantize(128).save(path, optimize=True)


def main(folder=None):
    with demo_lab() as demo, Listener() as listener, chromium() as browser:
        demo.populate()
        demo.open_room()
        remarks.note_subject(demo.lab, "M106", "Slow to start; try it before the others")
        write_alerts(demo.lab, listener.url)
        object.__setattr__(demo.lab, "computer", "rig-room-1")

        def picture(route, size):
            resize(browser, size)
            browser.get(address + route)
            return Image.open(io.BytesIO(browser.get_screenshot_as_png()))

        with page_of(demo.lab) as address:
            phones = [picture(route, PHONE) for route in VIEWS.values()]
            side_by_side(phones[:3], MANUAL)
            if folder:
                side_by_side(phones, Path(folder) / "phone.png")
                for name, route in VIEWS.items():
                    picture(route, DESKTOP).save(Path(folder) / f"{name}.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
