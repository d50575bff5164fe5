"""Resuming from a journal with a damaged line never passes the cap, and never loses an edit."""

from datetime import datetime

import pytest

from rig.errors import InputError
from rig.session.resume import recall
from tests.session.running import ALWAYS_BAITED, Run

DAMAGES = {
    "key": lambda line: line.replace(b'"trial"', b'"trail"'),
    "type": lambda line: line.replace(b'"type":"', b'"type":"x'),
    "cut short": lambda line: line[:30] + b"\n",
    "joined to the next": lambda line: line[:-1] + b"?",
}


@pytest.fixture
def killed(tmp_path):
    run = Run(tmp_path, settings={"stop.trials": "30", **ALWAYS_BAITED})
    run.tell(10, "set", changes={"reward": "5 uL"}).tell(30, "next_block").go()
    journal = tmp_path / "journal.jsonl"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:-20]))
    return tmp_path


def damage(folder, kind, how):
    lines = (folder / "journal.jsonl").read_bytes().splitlines(keepends=True)
    at = [n for n, line in enumerate(lines) if line.startswith(b'{"type":"%s"' % kind)]
    lines[at[len(at) // 2]] = how(lines[at[len(at) // 2]])
    (folder / "journal.jsonl").write_bytes(b"".join(lines))


def progress(folder):
    return recall(folder, datetime.now().astimezone())[1]


@pytest.mark.parametrize("how", DAMAGES)
def test_a_damaged_reward_still_counts_against_the_cap(killed, how):
    whole_ul = progress(killed).counted_ul
    damage(killed, b"water", DAMAGES[how])
    assert whole_ul <= progress(killed).counted_ul <= whole_ul + 40


@pytest.mark.parametrize("how", DAMAGES)
@pytest.mark.parametrize(("kind", "why"), [(b"edit", "its parameters"), (b"next_block", "block")])
def test_a_damaged_change_is_never_passed_over(killed, kind, why, how):
    damage(killed, kind, DAMAGES[how])
    with pytest.raises(InputError, match=f"cannot be resumed.*{why}"):
        progress(killed)


def test_a_stretch_of_zeros_could_hide_anything(killed):
    damage(killed, b"water", lambda line: bytes(len(line)))
    with pytest.raises(InputError, match="cannot be read at all"):
        progress(killed)


def test_a_resume_keeps_the_block_that_was_asked_for(killed):
    after = progress(killed)
    assert after.sequence.draw(after.next_number).values["block"] == 2
