import importlib
import sys

import numba
import pytest

from rig.analysis.fits.compiled import compiled


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Compile a function that calls another file's, as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    caller = "from callee import rule\ndef loop(x):\n    return rule(x)\n"
    (tmp_path / "caller.py").write_text(caller, encoding="utf-8")

    def build(rule):
        (tmp_path / "callee.py").write_text(f"def rule(x):\n    return {rule}\n", encoding="utf-8")
        importlib.invalidate_caches()
        forget()
        return compiled(importlib.import_module("caller").loop, "f8")

    def forget():
        monkeypatch.setattr("rig.analysis.fits.compiled._LOADED", {})
        for name in ("caller", "callee"):
            sys.modules.pop(name, None)

    yield build
    forget()


def test_compiled_code_is_reused_until_a_file_that_it_calls_changes(build):
    first, again, changed = build("x + 1"), build("x + 1"), build("x + 2")
    assert [kernel(1.0) for kernel in (first, again, changed)] == [2, 2, 3]
    assert [len(kernel.stats.cache_hits) for kernel in (first, again, changed)] == [0, 1, 0]


def test_code_still_compiles_where_no_cache_can_be_written(build, tmp_path, monkeypatch):
    # A file in a folder's place stops even the superuser.
    (tmp_path / "__pycache__").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    blocked = str(tmp_path / "__pycache__" / "user")
    monkeypatch.setattr("numba.misc.appdirs.AppDirs.user_cache_dir", blocked)
    kernel = build("x + 5")
    assert kernel(1.0) == 6
    assert kernel.stats.cache_path is None
