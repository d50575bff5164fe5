"""A local listener for alerts and heartbeats, and `rig serve` as its users run it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil

from rig.lab.concerns import YES
from rig.lab.records import weights
from tests.lab.bench import spawn, wait_for

SECRET = "s3cr3tT0ken"


class Listener(ThreadingHTTPServer):
    """`got` has each alert that it took. It can refuse them, or hold its answer back."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.got, self.beats, self.refused = [], 0, 0
        self.refuses = False
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        self.heartbeat = f"http://127.0.0.1:{self.server_port}/{SECRET}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def saying(self, words):
        return [each for each in self.got if words in f"{each['title']}\n{each['message']}"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if refuses := self.server.refuses:
            self.server.refused += 1
        else:
            self.server.got.append(alert)
        self.server.may_answer.wait()
        self.send_response(500 if refuses else 200)
        self.end_headers()

    def do_GET(self):
        self.server.beats += 1
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def write_alerts(lab, *urls, **more):
    """With nothing that depends on the time of day, unless it is asked for."""
    entries = {"water_deadline": "never", "daily_summary": "never", **more}
    lines = ["format: 1", f"to: [{', '.join(urls)}]", *(f"{k}: {v}" for k, v in entries.items())]
    lab.folder.alerts.write_text("\n".join(lines) + "\n", encoding="utf-8")


def underweight(lab, name="m1"):
    weights.weigh(lab, name, 18.0, answers=YES)


def kill(process):
    process.kill()
    process.wait()


@contextmanager
def serving(lab, *words):
    """Yields the process, which has the page's `address`."""
    with spawn("serve", "--lab", lab.folder.path, "--port", 0, *words) as process:
        try:
            line = next((each for each in process.stdout if "The page is at" in each), None)
            assert line, process.stderr.read()
            process.address = line.split()[-1]
            yield process
        finally:
            kill(process)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def until_all_is_sent(lab):
    def is_empty():
        try:
            memory = json.loads((lab.folder.watch / "memory.json").read_bytes())
        except OSError:
            return False
        return not (memory["outbox"] or memory["waiting"])

    wait_for(is_empty)
