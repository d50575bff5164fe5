"""The pages. Each is whole HTML, which the browser fetches again every few seconds."""

import mimetypes
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from rig.errors import RigError, explained
from rig.journal.sides import bias_in_words
from rig.lab.colony import remarks
from rig.lab.colony.cohort import cohort
from rig.lab.records import history
from rig.lab.watch.keeper import Keeper
from rig.lab.watch.news import worded
from rig.lab.watch.view import LabView
from rig.lab.welfare import water
from rig.web import rooms

STALE_S = 10.0
_HERE = Path(__file__).parent
_FIRST_LOOK_S = 10.0
_DAYS_SHOWN = 14
_SESSIONS_SHOWN = 10

Content = dict[str, Any]


def site(keeper: Keeper) -> Starlette:
    """Every route, with no guard."""
    # Windows' registry may call these plain text, and a browser would then refuse them.
    for suffix, kind in ((".js", "text/javascript"), (".css", "text/css")):
        mimetypes.add_type(kind, suffix)
    pages = _Pages(keeper)
    return Starlette(
        routes=[
            Route("/", pages.answering("now.html", pages.now)),
            Route("/water", pages.answering("water.html", pages.water)),
            Route("/cohort", pages.answering("cohort.html", pages.cohort)),
            Route("/mouse", pages.answering("mouse.html", pages.mouse)),
            Mount("/static", StaticFiles(directory=_HERE / "static")),
        ]
    )


class _Pages:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._lab = keeper.lab
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_HERE / "pages"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters.update(
            ml=water.millilitres, bias=bias_in_words, worded=worded, when=self._when
        )
        # The records are read again only once they have changed, however many phones ask.
        self._cohort = lru_cache(1)(lambda _revision: cohort(self._lab))
        self._record = lru_cache(16)(self._read_record)

    def answering(
        self, template: str, content: Callable[[LabView, Request], Content | None]
    ) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            self._keeper.has_looked.wait(_FIRST_LOOK_S)
            if not (view := self._keeper.view):
                return self._page("message.html", None, 503, text="Rig has yet to read the lab.")
            try:
                found = content(view, request)
            except (RigError, OSError) as error:
                return self._page("message.html", view, 503, text=explained(error).fact)
            if found is None:
                return self._page("message.html", view, 404, text="No subject has that id.")
            return self._page(template, view, 200, **found)

        return answer

    def now(self, view: LabView, request: Request) -> Content:
        found = rooms.rooms(self._lab, view)
        return {"rooms": found, "concerns": rooms.concerns(view, found)} | self.water(view, request)

    def water(self, view: LabView, _: Request) -> Content:
        present = [each for each in view.survey.animals.values() if each.today]
        return {"animals": sorted(present, key=lambda each: (not each.due_ul, not each.running))}

    def cohort(self, view: LabView, _: Request) -> Content:
        return {"rows": self._cohort(view.survey.revision)}

    def mouse(self, view: LabView, request: Request) -> Content | None:
        if not (animal := view.survey.animals.get(request.query_params.get("id", ""))):
            if view.survey.problem:
                raise RigError(view.survey.problem.fact)
            return None
        standing = rooms.concerns(view, rooms.rooms(self._lab, view))
        concerns = [each for each in standing if each.subject == animal.id]
        record = self._record(animal.id, view.survey.revision)
        return {"animal": animal, "concerns": concerns} | record

    def _read_record(self, name: str, _revision: int) -> Content:
        lab = self._lab
        today = lab.today()
        with lab.reading():
            return {
                "days": water.ledger(lab, today - timedelta(_DAYS_SHOWN - 1), today, [name])[::-1],
                "sessions": history.sessions(lab, name, _SESSIONS_SHOWN),
                "notes": remarks.notes(lab, name)[::-1],
            }

    def _page(
        self, template: str, view: LabView | None, status: int, **content: object
    ) -> Response:
        found = rooms.concerns(view, rooms.rooms(self._lab, view)) if view else []
        text = self._templates.get_template(template).render(
            view=view,
            computer=self._lab.computer,
            alarms=sum(each.level == "alarm" for each in found),
            stale=self._why_stale(view),
            stale_s=STALE_S,
            **content,
        )
        return HTMLResponse(text.encode(errors="replace"), status)

    def _why_stale(self, view: LabView | None) -> str:
        if not view:
            return "Rig has yet to read the lab."
        if view.blind:
            return "The lab cannot be read."
        if self._keeper.age_s > STALE_S:
            return f"Rig has not been able to look at the lab since {view.at:%H:%M:%S}."
        return "This computer is out of touch with the colony." if view.apart else ""

    def _when(self, moment: datetime) -> str:
        moment = self._lab.local(moment)
        return f"{moment:%H:%M}" if moment.date() == self._lab.today() else f"{moment:%d %b %H:%M}"
