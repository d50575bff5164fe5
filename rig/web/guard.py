"""Who is answered. It stands before every route, so a new one cannot be left open."""

import asyncio
import base64
import hmac
import ipaddress
import math
import secrets
import time
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

from rig.errors import InputError
from rig.lab.storage.folder import LabFolder
from rig.web.password import StoredPassword, stored_password

FREE_GUESSES = 3
_FIRST_WAIT_S, _LONGEST_WAIT_S = 2.0, 60.0
_FORGIVEN_AFTER_S = 900.0
_REREAD_S = 1.0
_COOKIE = "rig"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    """Whether a name or an address can only mean this computer."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard(BaseHTTPMiddleware):
    """With a password it asks for that. With none it answers only this computer's own browser.

    Wrong guesses are counted for all comers together, since addresses are cheap and a proxy hides
    them. A browser that is signed in has a cookie, so that guessers cannot lock it out.
    """

    def __init__(
        self, app: ASGIApp, folder: LabFolder, password: StoredPassword | None, *, tls: bool
    ) -> None:
        super().__init__(app)
        self._folder = folder
        self._password = password
        self._tls = tls
        self._read_at = time.monotonic()
        self._token = secrets.token_hex(32)
        self._one_guess_at_a_time = asyncio.Lock()
        self._wrong = 0
        self._closed_until = 0.0

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        """Answer, or refuse."""
        response = await self._answer(request, call_next)
        response.headers.update(_HEADERS)
        return response

    async def _answer(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        try:
            await self._follow_password()
        except InputError:
            return PlainTextResponse("The page's password cannot be read.", 503)
        if not self._password:
            if _is_local(request):
                return await call_next(request)
            return PlainTextResponse("With no password, the page answers only to localhost.", 403)
        if hmac.compare_digest(request.cookies.get(_COOKIE, "").encode(), self._token.encode()):
            return await call_next(request)
        if refusal := await self._refusal(_password_in(request), self._password):
            return refusal
        response = await call_next(request)
        response.set_cookie(_COOKIE, self._token, secure=self._tls, httponly=True, samesite="lax")
        return response

    async def _follow_password(self) -> None:
        """A new password holds at once. One that has gone, as with its disk, still holds."""
        if self._password and time.monotonic() - self._read_at < _REREAD_S:
            return
        try:
            found = await asyncio.wait_for(
                asyncio.to_thread(stored_password, self._folder), _REREAD_S
            )
        except TimeoutError:
            return
        except InputError:
            if not self._password:
                raise
            return
        finally:
            self._read_at = time.monotonic()
        if found and found != self._password:
            self._password = found
            self._token = secrets.token_hex(32)

    async def _refusal(self, given: str | None, password: StoredPassword) -> Response | None:
        challenge = {"WWW-Authenticate": 'Basic realm="Rig", charset="UTF-8"'}
        asking = PlainTextResponse("This page needs its password, with any name.", 401, challenge)
        if not given:
            return asking
        async with self._one_guess_at_a_time:
            wait_s = self._closed_until - time.monotonic()
            if wait_s > 0:  # the right one is refused too, or guessing could go on
                seconds = str(math.ceil(wait_s))
                text = f"There have been too many wrong passwords. Try again in {seconds} s."
                return PlainTextResponse(text, 429, {"Retry-After": seconds})
            if await run_in_threadpool(password.matches, given):
                return None
            self._wrong = 1 if wait_s < -_FORGIVEN_AFTER_S else self._wrong + 1
            beyond = self._wrong - FREE_GUESSES
            closed_s = min(_FIRST_WAIT_S * 2 ** min(beyond, 10), _LONGEST_WAIT_S)
            self._closed_until = time.monotonic() + (closed_s if beyond >= 0 else 0.0)
            return asking


def _is_local(request: Request) -> bool:
    """A foreign Host is a web site that has pointed its name here, and a forwarder is a proxy."""
    try:
        host = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return False
    forwarded = any(name in request.headers for name in ("forwarded", "x-forwarded-for"))
    return is_loopback(host) and not forwarded


def _password_in(request: Request) -> str | None:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    try:
        pair = base64.b64decode(encoded).decode() if scheme.lower() == "basic" else ""
    except ValueError:
        return None
    return pair.partition(":")[2]
