import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig import units
from rig.errors import InputError


@pytest.mark.parametrize(
    ("spellings", "value", "unit"),
    [
        (["200ms", "0.2 s", ".2s", "2e2 ms", " 200 MS ", "200000 µs", "0.2\u00a0sec"], 0.2, "s"),
        (["10 min", "600 s", "10minutes"], 600, "s"),
        (["2 µL", "2 μL", "2ul", "2 uL", "0.002 mL", "2000 nl"], 2, "ul"),
        (["80 %", "80%", "0.8", "8e-1"], 0.8, ""),
        (["-4 mm", "−4 mm", "–0.4 cm"], -4, "mm"),
        (["20 Hz", "0.02kHz"], 20, "hz"),
    ],
)
def test_spellings_of_a_quantity_give_the_very_same_float(spellings, value, unit):
    assert {units.parse(text) for text in spellings} == {(value, unit)}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (5, "needs a unit: it is a time"),
        ("0,4 s", "comma.*as in 0.4 s"),
        ("2 uL", "is a volume, but a time"),
        ("3 secnds", "did you mean 'seconds'"),
        ("3 m", "write min or mm"),
        ("1e999 s", "too large"),
        ("nan", "not a number"),
        ("1:30", "not a number"),
        (None, "a time is needed"),
        (True, "a time is needed"),
        pytest.param("1" * 200_000 + "!", "not a number", id="long"),
    ],
)
def test_what_is_not_a_time_is_refused_with_its_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        units.parse_as(given, "s")


@given(st.integers(0, 10**9), st.sampled_from([1, 60, 1e-4]), st.sampled_from(list(units.KINDS)))
def test_what_is_shown_reads_back(count, step, unit):
    value = round(count * step, 4)
    assert units.parse(units.show(value, unit)) == (value, unit)
