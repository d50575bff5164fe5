"""Listening for browsers, on loopback unless there are a password and TLS."""

import errno
import socket
import ssl
import threading
from collections.abc import Callable

import uvicorn

from rig.errors import InputError
from rig.lab.storage.folder import LabFolder
from rig.lab.watch.keeper import Keeper
from rig.lab.watch.settings import PageSettings
from rig.web.guard import Guard, is_loopback
from rig.web.password import stored_password
from rig.web.site import site

_MOST_CONNECTIONS = 200


class PortTaken(InputError):
    """Another program listens there."""


class PageServer:
    """The page of one lab. Making it checks the settings, and raises `InputError`."""

    def __init__(self, keeper: Keeper, page: PageSettings) -> None:
        folder = keeper.lab.folder
        password = stored_password(folder)
        tls = bool(page.certificate or page.proxy_gives_tls)
        if not password and (page.proxy_gives_tls or not is_loopback(page.host)):
            raise InputError(
                "other computers could reach the page, so it needs a password: "
                "set one with `rig page-password`"
            )
        if not (tls or is_loopback(page.host)):
            raise InputError(
                f"on {page.host} the password would cross the network unencrypted: under `page` in "
                "alerts.yaml, give `certificate` and `key`, or say `proxy_gives_tls: true`"
            )
        certificate, key = _certificate(folder, page)
        self._page = page
        self._socket: socket.socket | None = None
        self._server = uvicorn.Server(
            uvicorn.Config(
                Guard(site(keeper), folder, password, tls=tls),
                ssl_certfile=certificate,
                ssl_keyfile=key,
                lifespan="off",
                ws="none",
                log_config=None,
                log_level="error",
                access_log=False,
                server_header=False,
                proxy_headers=False,
                limit_concurrency=_MOST_CONNECTIONS,
                timeout_graceful_shutdown=1,
            )
        )

    def listen(self) -> str:
        """Take the port, and return the page's address. Raises `PortTaken` or `InputError`."""
        host, port = self._page.host, self._page.port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise PortTaken(f"port {port} is in use by another program") from None
            raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        scheme = "https" if self._page.certificate else "http"
        shown = f"[{host}]" if family == socket.AF_INET6 else host
        return f"{scheme}://{shown}:{self._socket.getsockname()[1]}/"

    def serve_until(self, stopped: Callable[[], bool]) -> None:
        """Answer browsers, in a thread, until `stopped`, which may wait, returns true."""
        assert self._socket
        thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)
        thread.start()
        while not stopped():
            pass
        self._server.should_exit = True
        thread.join(3.0)


def _certificate(folder: LabFolder, page: PageSettings) -> tuple[str | None, str | None]:
    """The files of the certificate and its key, once they are known to load."""
    if not page.certificate:
        return None, None
    certificate = folder.path / page.certificate.expanduser()
    key = folder.path / page.key.expanduser() if page.key else certificate
    if key.resolve().is_relative_to(folder.path) and folder.watch not in key.resolve().parents:
        raise InputError(f"{key} would be copied into backups; keep it outside the lab's folder")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, lambda: "")
    except OSError as error:
        raise InputError(
            f"cannot use {certificate} with the key {key}: {error.strerror}; "
            "both have to be PEM files, with no passphrase"
        ) from None
    return str(certificate), str(key)
