"""A throw-away PostgreSQL server on this computer, and a link to it that can be made to fail."""

import itertools
import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psycopg

PASSWORD = "s3cret-Xy9"


def programs():
    """The folder with initdb and postgres, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(found).resolve().parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    """Use it in a `with` block. It listens on loopback and in its own folder."""

    def __init__(self, durable=False):
        self.folder = Path(tempfile.mkdtemp(prefix="rig-postgres-"))
        self.port = free_port()
        self._numbers = itertools.count()
        self._settings = [] if durable else ["-c", "fsync=off"]
        self._user = {"cwd": self.folder}
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # it refuses to run as root
            self._user["user"] = "nobody"
            shutil.chown(self.folder, "nobody")

    def __enter__(self):
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        options = ["-Urig", "--pwfile=password", "-Ascram-sha-256", "-EUTF8", "--no-locale", "-N"]
        command = [programs() / "initdb", "-Ddata", *options]
        subprocess.run(command, check=True, capture_output=True, **self._user)
        command = [programs() / "postgres", "-Ddata", "-h127.0.0.1", f"-p{self.port}"]
        command += [f"-k{self.folder}", *self._settings]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._user)
        while True:
            assert self._process.poll() is None, "the server did not start"
            with suppress(psycopg.OperationalError):
                self.sql("postgres", "SELECT 1")
                return self
            time.sleep(0.05)

    def __exit__(self, *_):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()
        shutil.rmtree(self.folder)

    def url(self, database, port=None):
        return f"postgresql://rig:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def new_database(self):
        name = f"colony{next(self._numbers)}"
        self.sql("postgres", f"CREATE DATABASE {name}")
        return name

    def empty_database(self):
        """The same one each time, which is far quicker than a new one."""
        self.sql("postgres", "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return "postgres"

    def sql(self, database, query, *values):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(query, values or None)
            return cursor.fetchall() if cursor.description else []

    def dump(self, database):
        command = [programs() / "pg_dump", "--clean", self.url(database)]
        return subprocess.run(command, check=True, capture_output=True).stdout

    def restore(self, database, dump):
        command = [programs() / "psql", "-qX", "-vON_ERROR_STOP=1", self.url(database)]
        subprocess.run(command, input=dump, check=True, capture_output=True)


class Cable:
    """Carries connections to the server. After `allowance` bytes it breaks, or falls `mute`."""

    def __init__(self, server):
        self._to = ("127.0.0.1", server.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.allowance = float("inf")
        self.mute = False
        self.carried = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def cut(self, after=0, mute=False):
        self.allowance, self.mute = after, mute

    def mend(self):
        self.allowance = float("inf")

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=(near,), daemon=True).start()

    def _carry(self, near):
        with suppress(OSError), near, socket.create_connection(self._to) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select([near, far], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    self.allowance -= len(data)
                    self.carried += len(data)
                    if self.allowance >= 0:
                        (far if source is near else near).sendall(data)
                    elif not self.mute:
                        return
