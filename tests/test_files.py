import sys
from pathlib import Path

from rig.files import whole_file


def test_file_that_a_reader_holds_for_a_moment_on_windows_is_still_replaced(tmp_path, monkeypatch):
    path, replace, refusals = tmp_path / "session.json", Path.replace, [1, 2]

    def held(scratch, target):
        if refusals:
            raise PermissionError(refusals.pop())
        return replace(scratch, target)

    path.write_bytes(b"old")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", held)
        patch.setattr(sys, "platform", "win32")
        with whole_file(path, replace=True) as scratch:
            scratch.write_bytes(b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]
