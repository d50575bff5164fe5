from collections import Counter

import pytest

from tests.lab.welfare.muddle import Month, make_journals


@pytest.mark.slow
def test_a_month_of_muddle_hides_no_harm_invents_none_and_gives_the_same_stages(tmp_path):
    journals, happened = make_journals(tmp_path / "source"), Counter()
    for seed in range(4):
        happened += Month(tmp_path / str(seed), journals, seed).live()
    assert len(happened) == 14, happened  # each kind of muddle, and of morning, came up
