"""Who gets an answer, and what is in it."""

import io
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from rig.errors import InputError
from rig.lab.monitor.status import Monitor
from rig.web import guard, site
from rig.web.password import set_password, stored_password
from tests import needs
from tests.lab.bench import wait_for
from tests.lab.conftest import rig  # noqa: F401
from tests.web.serving import PASSWORD, ROUTES, SCRIPT, page_of, small_lab

RIGHT = ("anyone", PASSWORD.encode())


@pytest.fixture
def lab(tmp_path):
    return small_lab(tmp_path / "lab")


def get(address, **options):
    return requests.get(address, timeout=60, **options)


def test_every_page_is_read_only_and_names_nothing_elsewhere(lab):
    with page_of(lab) as address:
        for route in ROUTES:
            answer = get(address + route)
            assert answer.status_code == 200
            assert not re.search(r"https?:|[\"'(]//", answer.text) and SCRIPT not in answer.text
            assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
            assert requests.post(address + route, timeout=60).status_code == 405
        assert get(address + "mouse?id=nobody").status_code == 404
        assert get(address + "static/..%2fsite.py").status_code == 404


def test_with_no_password_only_this_computers_own_names_are_answered(lab):
    with page_of(lab) as address:
        for host in ("localhost:1", "127.0.0.1", "[::1]:80", "LOCALHOST"):
            assert get(address, headers={"Host": host}).status_code == 200
        for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org", "[", ""):
            for route in ROUTES:
                assert get(address + route, headers={"Host": host}).status_code in (400, 403)
        assert get(address, headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 403


@pytest.mark.slow
def test_without_the_password_every_route_is_refused(lab):
    set_password(lab.folder, PASSWORD)
    with page_of(lab) as address:
        for route in (*ROUTES, "nothing", "static/", "water/"):
            for headers in ({}, {"Cookie": "rig="}, {"Authorization": "Basic é!"}):
                for method in ("GET", "HEAD", "POST"):
                    answer = requests.request(method, address + route, headers=headers, timeout=60)
                    assert answer.status_code == 401 and "m1" not in answer.text
        cookies = get(address, auth=RIGHT).cookies
        assert all(get(address + e, cookies=cookies).status_code == 200 for e in ROUTES)
        shutil.rmtree(lab.folder.watch, ignore_errors=True)
        assert get(address).status_code == 401
        set_password(lab.folder, "another one altogether")
        wait_for(lambda: get(address, cookies=cookies).status_code == 401)


@pytest.mark.slow
def test_guessing_is_slowed_even_in_parallel_and_locks_no_browser_out(lab, monkeypatch):
    monkeypatch.setattr(guard, "_FIRST_WAIT_S", 60.0)
    set_password(lab.folder, PASSWORD)
    with page_of(lab) as address, ThreadPoolExecutor(10) as pool:
        cookies = get(address, auth=RIGHT).cookies
        answers = pool.map(lambda n: get(address, auth=("x", str(n))).status_code, range(30))
        assert sorted(answers) == [401] * guard.FREE_GUESSES + [429] * (30 - guard.FREE_GUESSES)
        assert int(get(address, auth=RIGHT).headers["Retry-After"]) > 0
        assert get(address, cookies=cookies).status_code == 200


def test_the_password_is_stored_only_as_a_hash(lab, rig, monkeypatch):  # noqa: F811
    monkeypatch.setattr("sys.stdin", io.StringIO("short\n" + PASSWORD + "\r\n"))
    assert "10 to 200" in rig("page-password", "--lab", lab.folder.path, status=2).err
    rig("page-password", "--lab", lab.folder.path)
    assert stored_password(lab.folder).matches(PASSWORD)
    assert not any(b"correct" in each.read_bytes() for each in lab.folder.watch.iterdir())
    rig("page-password", "--remove", "--lab", lab.folder.path)
    assert stored_password(lab.folder) is None


def test_another_address_needs_a_password_and_tls(lab):
    def refusal(**settings):
        with pytest.raises(InputError) as raised, page_of(lab, **settings):
            pass
        return str(raised.value)

    assert "needs a password" in refusal(host="0.0.0.0")
    assert "needs a password" in refusal(proxy_gives_tls=True)
    set_password(lab.folder, PASSWORD)
    assert "unencrypted" in refusal(host="0.0.0.0")
    assert "backups" in refusal(certificate="page.pem")
    assert "cannot use" in refusal(certificate="../missing.pem")
    (lab.folder.watch / "password.json").write_bytes(b"{")
    assert "cannot be read" in refusal()


@pytest.mark.slow
def test_it_serves_tls(lab, tmp_path):
    needs.program("openssl", "openssl")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=rig"
    files = ("-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key)
    subprocess.run([*making.split(), *files], check=True, capture_output=True)
    set_password(lab.folder, PASSWORD)
    with page_of(lab, certificate=certificate, key=key) as address:
        answer = get(address, auth=RIGHT, verify=certificate)
    assert address.startswith("https") and "Secure" in answer.headers["Set-Cookie"]


@pytest.mark.slow
def test_a_lab_that_cannot_be_read_is_stale_and_no_all_clear(lab):
    with page_of(lab) as address:
        assert "No concern stands" in get(address).text
        lab.folder.database.write_bytes(b"not a database" * 100)
        wait_for(lambda: "is damaged" in get(address).text)
        for route in ROUTES[:4]:
            text = get(address + route).text
            assert "These data are stale" in text and "No concern" not in text


def test_a_watch_that_is_stuck_is_stale(lab, monkeypatch):
    released, look = threading.Event(), Monitor.look
    monkeypatch.setattr(site, "STALE_S", 0.2)
    with page_of(lab) as address:
        get(address)
        monkeypatch.setattr(Monitor, "look", lambda self: released.wait() and look(self))
        text = wait_for(lambda: "stale. Rig has not" in (found := get(address).text) and found)
        released.set()
    assert "No concern" not in text
