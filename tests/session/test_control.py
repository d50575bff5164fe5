"""Commands from other processes, and records for subscribers."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Client

import msgspec
import pytest
from typer.testing import CliRunner

from rig.cli.sessions import app
from rig.errors import InputError
from rig.journal.records import EndRecord
from rig.session import control
from rig.session.commands import DropCommand, Inbox, NoteCommand, StopCommand
from rig.session.runner import run_session
from rig.sim.faults import Faults
from rig.sim.virtual import PacedLink
from tests.campaigns import count, wait_for
from tests.session.running import Run


@contextmanager
def live(folder):
    """A session that runs by a real clock until it is told to stop."""
    run, inbox = Run(folder), Inbox()
    with ThreadPoolExecutor(1) as thread:
        link = PacedLink(run.world, 5)
        session = thread.submit(run_session, run.simulation.setup, link, folder, inbox=inbox)
        try:
            wait_for(lambda: count(folder, "start"))
            yield session
        finally:
            inbox.post(StopCommand("the test is over"))


def caller(folder, **key):
    return Client(json.loads((folder / control.CONTROL).read_bytes())["address"], **key)


def test_callers_that_fall_silent_do_not_keep_a_stop_out(tmp_path):
    with live(tmp_path) as session, ExitStack() as silent:
        key = bytes.fromhex(json.loads((tmp_path / control.CONTROL).read_bytes())["key"])
        for _ in range(20):
            silent.enter_context(caller(tmp_path))
            silent.enter_context(caller(tmp_path, authkey=key))
        assert control.tell(tmp_path, StopCommand(by="AB")) == "stopping"
        session.result(30)
    assert json.loads((tmp_path / "session.json").read_bytes())["end_message"].endswith("by AB")


def test_silent_caller_is_hung_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(control, "_ANSWER_S", -0.9)
    with control.listening(tmp_path, Inbox()), caller(tmp_path) as connection:
        connection.recv_bytes()  # the challenge
        assert connection.poll(30)
        with pytest.raises(EOFError):
            connection.recv_bytes()


def test_busy_session_drops_a_drop_but_never_a_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(control, "_ANSWER_S", 0.05)
    inbox, obeyed = Inbox(), []
    with control.listening(tmp_path, inbox):
        with pytest.raises(InputError, match="busy; try again"):
            control.tell(tmp_path, DropCommand())
        assert "as soon as it can" in control.tell(tmp_path, StopCommand())
    inbox.deliver(obeyed.append)
    assert obeyed == [StopCommand()]


def test_text_that_is_not_utf_8_neither_stops_the_journal_nor_keeps_a_stop_out(tmp_path):
    name = "J\udcf6rg"  # as Python hands over a byte that it could not decode
    with live(tmp_path) as session:
        assert control.tell(tmp_path, NoteCommand(f"ask {name}", by=name)) == "noted"
        assert control.tell(tmp_path, StopCommand(by=name)) == "stopping"
        session.result(30)
    assert (count(tmp_path, "note"), count(tmp_path, "end")) == (1, 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("stop after 100 trials", "set stop.trials=100"),
        ("pause 5 min", "takes no words"),
        ("continue later", "takes no words"),
        ("drop left twice", "takes only a port"),
        ("note", "needs the text"),
        ("set reward=3uL later", "NAME=VALUE"),
    ],
)
def test_words_that_a_command_has_no_use_for_are_refused(words, cause, tmp_path):
    inbox = Inbox()
    with control.listening(tmp_path, inbox):
        refusal = CliRunner().invoke(app, ["tell", str(tmp_path), *words.split()]).exception
    assert isinstance(refusal, InputError) and cause in str(refusal)
    assert not inbox.waiting


def test_refused_command_is_no_failure_of_the_link(tmp_path):
    run = Run(tmp_path, faults=Faults(), settings={"stop.duration": "30 s"})
    run.at(10, lambda: run.link.unplug(5))
    times_s = (0.1, 5, 13)  # while it connects, runs and reconnects
    answers = [run.simulation.tell(time_s, DropCommand("nowhere")) for time_s in times_s]
    run.go()
    assert [type(answer.exception(0)) for answer in answers] == [InputError] * 3
    assert (run.info["end_reason"], len(run.records("break"))) == ("duration", 1)


@pytest.mark.slow
def test_subscriber_gets_the_journal_whatever_other_subscribers_do(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("rig.session.sinks.subscription._CATCH_UP_S", 1.0)
    simulation = Run(tmp_path, settings={"stop.trials": "20"}).simulation
    seen, freed = [], threading.Event()
    subscribers = [lambda record: 1 / 0, lambda record: freed.wait(), seen.append]
    summary = run_session(
        simulation.setup, simulation.link, tmp_path, live=False, subscribers=subscribers
    )
    freed.set()
    assert summary.trials == 20
    assert isinstance(seen[-1], EndRecord)
    assert msgspec.json.Encoder().encode_lines(seen) == (tmp_path / "journal.jsonl").read_bytes()
    assert caplog.text.count("subscriber failed") == 1
