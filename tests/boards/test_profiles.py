"""Names and codes, against the check values of docs/wire-protocol.md §3."""

from dataclasses import replace

import pytest

from rig.boards.profiles import BOARDS, board_named
from rig.errors import InputError

EVENTS = (
    *("SoftCode1", "BNC1High", "Port1In", "GlobalTimer1_Start", "GlobalTimer1_End"),
    *("GlobalCounter1_End", "Condition1", "Tup"),
)
OUTPUTS = ("SoftCode", "BNC1", "PWM1", "Valve1")
CHECK_VALUES = [
    (("r0.5-v22", "r0.5-v23"), (20, 30, 42, 58, 63, 68, 73, 78), (2, 3, 9, 17)),
    (("r1.0-v22", "r1.0-v23"), (45, 60, 68, 84, 89, 94, 99, 104), (3, 4, 9, 17)),
    (("r2.0-v22",), (75, 90, 94, 102, 118, 134, 142, 158), (5, 6, 8, 12)),
    (("r2.0-v23", "r2.5-v23"), (75, 105, 109, 117, 133, 149, 157, 173), (5, 7, 9, 13)),
    (("r2plus-v23",), (45, 83, 87, 97, 113, 129, 137, 153), (3, 9, 11, 16)),
]


@pytest.mark.parametrize("name", BOARDS)
def test_codes_and_indices_match_the_check_values(name):
    [(codes, indices)] = [row[1:] for row in CHECK_VALUES if name in row[0]]
    hardware = BOARDS[name]
    assert tuple(hardware.event_codes[event] for event in EVENTS) == codes
    assert tuple(hardware.output_names.index(output) for output in OUTPUTS) == indices
    assert codes[2:] == (
        hardware.rising_code(hardware.input_names.index("Port1")),
        hardware.first_timer_start,
        hardware.first_timer_end,
        hardware.first_counter,
        hardware.first_condition,
        hardware.tup,
    )
    assert len(hardware.event_codes) == hardware.tup + 1


def test_serial_events_are_named_by_their_channel():
    names = BOARDS["r2.5-v23"].event_names
    assert [names[code] for code in (0, 15, 89, 90)] == [
        *("Serial1_1", "Serial2_1", "SoftCode15", "APP_SoftCode0")
    ]


def test_serial_block_keeps_its_length_when_shares_do_not_fill_it():
    hardware = replace(BOARDS["r1.0-v22"], serial_events=62)
    assert hardware.event_codes["BNC1High"] == 62


def test_timers_follow_the_real_inputs_for_conditions():
    assert BOARDS["r1.0-v22"].condition_inputs[15:17] == ("Port8", "GlobalTimer1")


@pytest.mark.parametrize(
    ("board", "inverted"),
    [
        ("r0.5-v22", set()),
        ("r1.0-v22", {"BNC1", "BNC2", "Wire1", "Wire2"}),
        ("r2plus-v23", {"BNC1", "BNC2"}),
    ],
)
def test_bnc_and_wire_pins_are_inverted_after_type_1(board, inverted):
    hardware = BOARDS[board]
    for index, name in enumerate(hardware.condition_inputs):
        levels = [hardware.pin_level(index, logical) for logical in (0, 1)]
        assert levels == ([1, 0] if name in inverted else [0, 1])


def test_mask_is_wide_enough_for_the_timers():
    widths = [replace(BOARDS["r2.0-v23"], timers=n).mask_bytes for n in (8, 9, 16, 17)]
    assert widths == [1, 2, 2, 4]


def test_unknown_board_gets_a_suggestion():
    with pytest.raises(InputError, match=r"did you mean 'r2plus-v23'"):
        board_named("R2PLUS")
