"""Private files, the cloud, shortcuts, and tables that another program has open."""

import os
import shlex
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import pytest
import typer

from rig.cli import app
from rig.cli.lab.shared import brief
from rig.cli.windows_paths import expand_paths_of
from rig.errors import InputError
from rig.journal.tables import waiting_tables, write_tables
from rig.lab.lab import Lab
from rig.lab.storage.folder import LabFolder
from rig.lab.upkeep import doctor
from rig.system import shortcut
from rig.system.cloud_folders import cloud_service
from rig.system.private_file import write_private
from tests.system_calls import ON_WINDOWS


def test_only_its_owner_can_read_a_private_file(tmp_path):
    path = tmp_path / "key"
    write_private(path, b"secret")
    assert path.read_bytes() == b"secret"
    if ON_WINDOWS:
        import win32security as security

        found = security.GetFileSecurity(str(path), security.DACL_SECURITY_INFORMATION)
        allowed = found.GetSecurityDescriptorDacl()
        names = {
            security.LookupAccountSid(None, allowed.GetAce(n)[2])[0].lower()
            for n in range(allowed.GetAceCount())
        }
        assert names - {"system"} == {os.getlogin().lower()}
    else:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(FileExistsError):
        write_private(path, b"other")


@pytest.fixture
def redirected(tmp_path, monkeypatch):
    """A home folder whose documents are in OneDrive."""
    documents = tmp_path / "OneDrive - A University" / "Documents"
    monkeypatch.delenv("RIG_LAB")
    monkeypatch.setattr(platformdirs, "user_documents_path", lambda: documents)
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    return documents


def test_a_new_lab_stays_out_of_the_cloud(redirected, tmp_path):
    assert LabFolder.find().path == (tmp_path / "Rig").resolve()


def test_a_lab_that_is_in_the_cloud_already_is_found_and_warned_of(redirected):
    Lab.at(redirected / "Rig").create()
    assert LabFolder.find().path == (redirected / "Rig").resolve()
    assert any("the lab is in OneDrive" in each.text for each in doctor.check_lab(Lab.at()))


def test_onedrive_is_known_by_its_variable_under_any_name(tmp_path, monkeypatch):
    assert cloud_service(tmp_path.resolve() / "Work" / "Rig") is None
    monkeypatch.setenv("OneDriveCommercial", str(tmp_path / "Work"))
    assert cloud_service(tmp_path.resolve() / "Work" / "Rig") == "OneDrive"


def test_a_shortcut_passes_on_an_odd_path_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(shortcut, "user_desktop_path", lambda: tmp_path)
    words = ["-m", "rig", "gui", "--lab", "my $lab & 100%"]
    path = shortcut.put_on_desktop("Rig", words)
    assert list(tmp_path.iterdir()) == [path]
    if ON_WINDOWS:
        assert b"pythonw.exe" in path.read_bytes().replace(b"\0", b"")
        assert subprocess.list2cmdline(words).encode("utf-16-le") in path.read_bytes()
    elif sys.platform == "darwin":
        assert shlex.split(path.read_text("utf-8").splitlines()[1])[2:] == words
    else:
        assert r'"--lab" "my \\$lab & 100%%"' in path.read_text("utf-8")
    with pytest.raises(InputError, match="line break"):
        shortcut.put_on_desktop("Rig", ["a\nExec=b"])


def test_wildcards_are_expanded_in_paths_alone(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).touch()
    example, seen = typer.Typer(), []

    @example.command()
    @brief()  # a command may be wrapped already
    def fit(data: list[Path], note: str = "", out: Path | None = None):
        seen.extend([[path.name for path in data], note, out])

    expand_paths_of(example)
    pattern = str(tmp_path / "*.csv")
    words = [pattern, "--note", pattern, "--out", "~/fit.json"]
    example(words, standalone_mode=False, windows_expand_args=False)
    assert seen == [["a.csv", "b.csv"], pattern, Path.home() / "fit.json"]


@contextmanager
def open_in_excel(path, monkeypatch):
    """Windows itself refuses to replace an open file. Elsewhere its refusal is imitated."""
    replace = Path.replace

    def refusing(scratch, target):
        if target == path:
            raise PermissionError(13, "Access is denied")
        return replace(scratch, target)

    with path.open("rb"), monkeypatch.context() as patch:
        if not ON_WINDOWS:
            patch.setattr(Path, "replace", refusing)
        yield


def test_a_table_that_is_open_elsewhere_blocks_nothing(tmp_path, monkeypatch, caplog):
    app(["simulate", "vi", "--trials", "5", "--out", str(tmp_path)], standalone_mode=False)
    trials = tmp_path / "trials.csv"
    whole = trials.read_bytes()
    trials.write_bytes(whole.splitlines(keepends=True)[0])
    with open_in_excel(trials, monkeypatch):
        for _ in range(2):
            assert write_tables(tmp_path).trials == 5
    assert [path.read_bytes() for path in waiting_tables(tmp_path)] == [whole]
    assert "trials.csv is open in another program" in caplog.text
    write_tables(tmp_path)
    assert (trials.read_bytes(), waiting_tables(tmp_path)) == (whole, [])
