from collections import Counter

import pytest

from rig.lab.welfare import checks
from tests.lab.welfare.muddle import Month, make_journals

pytestmark = pytest.mark.slow(wine=False)

# Faults that are put into Rig, to show that the judge would notice them.
FAULTS = {
    "a shortfall is forgotten after a day": ("rig.lab.welfare.standing.LOOK_BACK_DAYS", 1),
    "weights raise no alarm": (
        "rig.lab.welfare.standing.CHECKS",
        [each for each in checks.CHECKS if each is not checks._weight_limits],
    ),
    "a bottle does not count": ("rig.lab.welfare.water._bottle_s", lambda *_: 0.0),
    "a repeated command counts twice": ("rig.lab.upkeep.once._REPEATED_WITHIN_S", 0.0),
    "midnight is ignored": ("rig.lab.records.history._midnights_s", lambda *_: []),
    "no rule moves an animal": ("rig.lab.records.stages.rejudge", lambda *_: None),
}


@pytest.fixture(scope="module")
def journals(tmp_path_factory):
    return make_journals(tmp_path_factory.mktemp("source"))


def test_a_month_of_muddle_hides_no_harm_invents_none_and_gives_the_same_stages(journals, tmp_path):
    happened = Counter()
    for seed in range(4):
        happened += Month(tmp_path / str(seed), journals, seed).live()
    assert len(happened) == 14, happened  # each kind of muddle, and of morning, came up


@pytest.mark.parametrize("fault", FAULTS)
def test_the_judge_notices_a_fault(fault, journals, tmp_path, monkeypatch):
    monkeypatch.setattr(*FAULTS[fault])
    with pytest.raises(AssertionError):
        for seed in range(4):
            Month(tmp_path / str(seed), journals, seed).live()
