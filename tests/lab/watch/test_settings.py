"""alerts.yaml, as people type it."""

from datetime import time

import pytest

from rig.lab.watch.settings import check_alerts, load_alerts
from rig.yamlfile import FileProblems
from tests.lab.watch.listening import SECRET

URL = f"json://127.0.0.1:9/{SECRET}?a=b"


def read(tmp_path, text, how=load_alerts):
    (path := tmp_path / "alerts.yaml").write_text(f"format: 1\n{text}\n", encoding="utf-8")
    return how(path)


@pytest.mark.parametrize(
    "text", [f"to: [{URL}]", f"to: {URL}", f"to:\n  - {URL}\n  - ' {URL}'", f'to: ["{URL}"]']
)
def test_a_destination_may_be_written_in_any_way(tmp_path, text):
    assert read(tmp_path, text).urls == [URL]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("17:30", time(17, 30)), ("6 pm", time(18)), ("Never", None), ("false", None)],
)
def test_the_deadline_is_a_time_of_day(tmp_path, typed, meant):
    assert read(tmp_path, f"water_deadline: {typed}").water_deadline == meant


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"too: [{URL}]", "did you mean 'to'"),
        (f"to: [{SECRET}]", "expected a URL"),
        (f"to: [mailto://u:p@host?to=a@b.c,{SECRET}@b.c]", "needs quotes"),
        (f"to: {{{URL}}}", "alerts.yaml:2"),
        (f"to: {{json://h/{SECRET}}}", "alerts.yaml:2"),
        (f"to:\n  - {URL}: x", "expected a URL"),
        (f"{URL}: x", "unknown key"),
        (f"{URL}: x\n{URL}: y", "duplicate key"),
        (f"to:{URL}", "colon"),
        (f"page: {URL}", "key: value"),
        (f"page: {{port: {SECRET}}}", "integer"),
        (f"remind_every: {URL}", "remind_every"),
        (f"remind_every: 5 {SECRET}", "remind_every"),
        (f"daily_summary: {URL}", "time of day"),
        ("water_deadline:", "time of day"),  # a slip must not turn it off
        ("daily_summary: 18", "time of day"),
        ("daily_summary: 18.30", "time of day"),
        (f"heartbeat: {URL}", "https://"),
        (f"to: [{', '.join([URL] * 11)}]", "limit is 10"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_quoted(tmp_path, text, cause):
    with pytest.raises(FileProblems, match=cause) as raised:
        read(tmp_path, text)
    assert SECRET not in str(raised.value)


def test_a_url_that_apprise_does_not_know_is_refused_by_its_line(tmp_path, lab, rig):
    with pytest.raises(FileProblems, match=r"alerts.yaml:4: to: Apprise does not know"):
        read(tmp_path, f"to:\n  - {URL}\n  - telegraph://{SECRET}", check_alerts)
    (tmp_path / "alerts.yaml").replace(lab.folder.alerts)
    for words in (["check", "alerts.yaml"], ["serve", "--port", 0]):
        with pytest.raises(AssertionError) as failed:
            rig(*words, "--lab", lab.folder.path)
        assert "Apprise does not know" in str(failed.value) and SECRET not in str(failed.value)


def test_settings_do_not_show_their_secrets(tmp_path):
    assert SECRET not in repr(read(tmp_path, f"to: [{URL}]\nheartbeat: https://h/{SECRET}"))
