"""Sharing from a terminal, and keeping its password."""

import json
import os
import socket
import subprocess
import sys
from urllib.parse import quote

import pytest

from rig.lab.lab import Lab
from rig.lab.records import history
from rig.lab.records.colony_state import colony_state, member_id
from rig.lab.sharing.address import ServerAddress
from rig.lab.storage.colony_view import ColonyView, Computer, Occupied, write_view
from tests.lab.bench import spawn, wait_for

pytest.importorskip("psycopg")
from filelock import FileLock

from tests.sharing.colony import sync
from tests.sharing.postgres import PASSWORD, free_port


@pytest.fixture
def two(colony, rig):
    """The options for two labs on this computer. The first has added m1, and both have joined."""
    one, other = (("--lab", colony.folder / name) for name in ("one", "other"))
    rig("subject", "add", "m1", "--baseline", "25", "--virtual", *one)
    rig("colony", "join", colony.url, *one)
    by_socket = f"postgres://rig@/{colony.database}?host={colony.server.folder}"
    rig("colony", "join", f"{by_socket}&port={colony.server.port}&password={PASSWORD}", *other)
    return one, other


def test_a_top_up_reaches_another_lab_and_until_then_is_said_to_be_unsent(two, rig):
    one, other = two
    assert "1 fact not sent yet" in rig("top-up", "m1", *one).err
    rig("water", "--due", *other, status=1)
    assert "Sent 1 fact" in rig("sync", *one).out
    rig("sync", *other)
    assert rig("water", "--due", *other).err == ""
    state = json.loads(rig("colony", "status", "--json", *other).out)
    assert (state["unsent"], state["fresh"], len(state["others"])) == (0, True, 1)
    assert "/one" in rig("colony", "status", *other).out


def test_with_the_server_gone_no_command_gives_an_all_clear(two, rig, colony):
    one, _ = two
    rig("top-up", "m1", *one)
    ServerAddress.from_url(colony.server.url("x", free_port())).keep(Lab.at(one[1]).folder)
    assert "cannot use the database" in rig("sync", *one, status=1).err
    said = rig("water", "--due", *one, status=1).out
    assert "no exchange with the colony" in said and "records alone, none is due" in said
    for command in ("welfare", "status"):
        assert "no exchange with the colony" in rig(command, *one).out
    assert "`rig sync`" in rig("cohort", *one).err
    assert "never got 1 fact" in rig("colony", "leave", *one).out
    assert "No concern stands" in rig("welfare", *one).out
    assert "rig colony join" in rig("sync", *one, status=2).err


def test_a_clash_fails_the_join_until_a_person_settles_it(two, rig, colony):
    third = ("--lab", colony.folder / "third")
    rig("subject", "add", "m1", "--baseline", "30", *third)
    assert "rig colony rename" in rig("colony", "join", colony.url, *third, status=1).out
    rig("sync", *third, status=1)
    rig("colony", "rename", "m1", "t1", *third)
    rig("sync", *third)
    rig("sync", *two[0])
    assert "t1" in rig("cohort", *two[0]).out


def test_the_password_is_in_one_private_file_and_nowhere_else(two, rig, colony):
    one, _ = two
    lab = Lab.at(one[1])
    for name in ("alerts.yaml", "Alerts - Copy.YML", ".alerts.yaml.swp"):
        (lab.folder.path / name).write_text(PASSWORD)
    rig("backup", colony.folder / "backup", *one)
    said = rig("colony", "status", *one).out + rig("colony", "status", "--json", *one).out
    rig("sync", *one)
    files = [each for each in colony.folder.rglob("*") if each.is_file()]
    holders = {each for each in files if PASSWORD.encode() in each.read_bytes()}
    assert {each for each in holders if each.parent != lab.folder.path} == {
        Lab.at(path).folder.colony_url for _, path in two
    }
    assert PASSWORD not in said and PASSWORD.encode() not in colony.server.dump(colony.database)
    assert os.name == "nt" or lab.folder.colony_url.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://rig:hush@hush@127.0.0.1:{port}/postgres",
        "postgresql://rig:hush/hush@127.0.0.1:{port}/postgres",
        "postgresql://rig:12/hush?hush@127.0.0.1:{port}/postgres",
        "postgresql://rig:hush%zz@127.0.0.1:{port}/postgres",
        "postgresql://rig:hush/postgres",
        "mysql://rig:hush@127.0.0.1:{port}/postgres",
        "postgresql://rig:hush@127.0.0.1:{port}/postgres",
    ],
)
def test_a_wrong_address_is_explained_without_its_password(postgres, rig, tmp_path, url):
    url = url.format(port=postgres.port)
    reaches = url.startswith("postgresql://rig:hush@127")
    said = rig("colony", "join", url, "--lab", tmp_path / "lab", status=1 if reaches else 2)
    assert ("authentication failed" if reaches else "not of the form") in said.err
    assert "hush" not in said.out + said.err
    assert not (tmp_path / "lab").exists()


def test_any_password_survives_being_stored(tmp_path):
    password, folder = "a@b/c %é&=?'\\", Lab.at(tmp_path).folder
    ServerAddress.from_url(f"postgresql://u:{quote(password, safe='')}@[::1]:5/d").keep(folder)
    found = ServerAddress.of(folder).parameters
    assert found == {"user": "u", "password": password, "host": "::1", "port": "5", "dbname": "d"}


def test_without_psycopg_the_extra_is_named_and_daily_work_goes_on(two, rig, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "behavior-rig[colony]" in rig("sync", *two[0], status=1).err
    assert "psycopg" in rig("colony", "join", "postgresql:///x", *two[0], status=2).err
    rig("top-up", "m1", *two[0])


@pytest.mark.slow
def test_a_session_from_a_terminal_is_seen_elsewhere_with_no_command_to_send_it(two, rig):
    one, other = two
    here, there = Lab.at(one[1]), Lab.at(other[1])
    words = ("run", "vi", "--subject", "m1", "--mouse", "dt", "--weight", "24", "--yes")
    with spawn(*words, "--speed", 1, *one) as session:
        try:
            wait_for(lambda: sync(there) and colony_state(there).running)
            assert "already running" in rig(*words, *other, status=2).err
        finally:
            session.terminate()
            session.communicate()
    wait_for(lambda: sync(there) and history.sessions(there) and not colony_state(there).running)
    with FileLock(here.folder.sharing / "keeper.lock", timeout=60):  # it ends by itself
        assert colony_state(here).unsent == 0


@pytest.mark.slow
def test_a_session_runs_as_usual_with_a_mute_server_and_never_loads_its_driver(two, monkeypatch):
    lab = Lab.at(two[0][1])
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        ServerAddress.from_url(f"postgresql://127.0.0.1:{mute.getsockname()[1]}/x").keep(lab.folder)
        words = ("run", "vi", "--subject", "m1", "--mouse", "fast", "--weight", "24", "--yes")
        with spawn(*words, "--speed", 100, "--trials", 3, *two[0]) as session:
            _, imports = session.communicate()
        lab.folder.colony_url.unlink()  # which ends the process that kept trying
    assert session.returncode == 0 and history.sessions(lab)[0].trials == 3
    assert "rig.session" in imports and "psycopg" not in imports


def test_only_the_server_module_needs_psycopg_to_be_installed():
    modules = ("clashes", "exchange", "keeper", "membership", "once_only", "shared_files")
    code = "import sys; sys.modules['psycopg'] = None; "
    code += "; ".join(f"import rig.lab.sharing.{name}" for name in modules)
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_status_lists_a_mouse_that_runs_on_another_computer(two, rig):
    one, _ = two
    lab = Lab.at(one[1])
    upstairs = Computer("b", "upstairs", 0.0, (Occupied("m1", "box9", "id1", lab.now()),))
    write_view(lab.folder, ColonyView(1, member_id(lab), lab.now(), others=(upstairs,)))
    said = rig("status", *one).out
    assert "box9 on upstairs: m1, since" in said and "Nothing is running" not in said
