"""What the twins report of a host's mistakes, and the truth that they keep."""

import re
import struct
from pathlib import Path

import pytest

import rig.sim
from rig.errors import InputError
from rig.sim.modules.catalogue import twin_named
from rig.sim.modules.hazards import HAZARDS
from tests.module_replay import by_time, run
from tests.sim.modules.module_recordings import RECORDINGS, name_of

PROVOKED = {
    "play-before-push": "play-empty",
    "play-during-load-repeats": "block-repeated",
    "play-during-load-repeats-later": "block-repeated",
    "play-during-load-starves": "card-starved",
    "play-empty-while-playing": "play-empty",
    "push-lost-in-card-read": "push-lost",
    "push-during-load": "push-lost",
    "push-while-playing": "push-while-playing",
    "short-loop-blocks-load": "short-loop-blocks-load",
    "slots-overlap": "slots-overlap",
    "usb-waits-for-card-read": None,
    "line-commands-during-load": "line-command-lost",
    "load-stalls": "load-stalls",
    "load-empty": "load-empty",
    "stop-then-play": "stop-then-play",
    "envelope-not-loaded": "envelope-not-loaded",
    "leftover-fade": "leftover-fade",
    "half-command": "half-command",
    "probe-completes-command": "probe-completes-command",
    "too-many-thresholds": "out-of-range",
    "wrap-fast": "wrap-loses-counts",
    "threshold-is-a-level": "armed-beyond-threshold",
    "load-over-playing": "load-over-playing",
    "load-starves-card": "card-starved",
    "stop-misses-start": "stop-misses-start",
    "stray-byte": "stray-byte",
    "split-command-drops-sample": "samples-lost",
}
SAFE = {
    "next-sound-other-slot", "play-during-load", "play-during-load-48k-mono", "play-long",
    "play-48000", "replace", "threshold-banks", "no-wrap", "mask", "lights", "play", "profiles",
    "stream", "rate",
}  # fmt: skip


def played(recording):
    twin = twin_named(recording["profile"], recording.get("card_us", 0))
    run(twin, recording["stimuli"], recording["until"])
    return twin


def load(slot, frames, loop_frames=None):
    header = struct.pack("<c3B2I", b"L", slot, 0, loop_frames is not None, loop_frames or 0, frames)
    return header + struct.pack(f"<{frames}h", *(n % 30_000 for n in range(frames)))


def test_every_inexact_recording_is_judged_below():
    assert {each["name"] for each in RECORDINGS if not each["exact"]} <= PROVOKED.keys()


@pytest.mark.parametrize("each", [r for r in RECORDINGS if PROVOKED.get(r["name"])], ids=name_of)
def test_a_recorded_hazard_is_reported(each):
    assert played(each).hazards[PROVOKED[each["name"]]]


@pytest.mark.parametrize("each", [r for r in RECORDINGS if r["name"] in SAFE], ids=name_of)
def test_a_safe_sequence_provokes_nothing(each):
    assert not played(each).hazards


@pytest.mark.parametrize("each", [r for r in RECORDINGS if r.get("card_us")], ids=name_of)
def test_card_reads_hold_up_commands_as_recorded(each):
    twin = played(each)
    assert by_time(twin.to_host, each["until"]) == each["to_host"]
    assert by_time(twin.to_line, each["until"]) == each["to_line"]


@pytest.mark.parametrize(
    ("profile", "data", "hazard"),
    [
        ("valves2-v2", b"XX", "unknown-command"),
        ("valves2-v2", b"O\0", "out-of-range"),
        ("ports1-v2", b"V\4\1", "out-of-range"),
        ("hifi-sd-v5", b"T", "never-send"),
        ("hifi-sd-v5", b"S\0\1\0\0", "unsupported-rate"),
        ("hifi-sd-v5", b"M\2\0\0", "list-timed-out"),
        ("hifi-sd-v5", load(20, 5), "out-of-range"),
        ("hifi-sd-v5", load(0, 5000, loop_frames=0) + b"*P\0", "endless-loop"),
        ("wave2x4-v6", b"P\1\7", "play-empty"),
        ("wave2x4-v6", b"L\0\5\0\0\0\1", "list-timed-out"),
        ("analogin1-v6", b"\xd5F\x20\x4e\0\0", "too-fast"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hazard_known_only_from_the_source_is_reported(profile, data, hazard):
    twin = twin_named(profile)
    twin.from_host(data)
    twin.run_to(1_100_000)
    assert list(twin.hazards) == [hazard]


def test_an_encoder_held_up_while_the_wheel_turns_overflows():
    twin = twin_named("encoder2-v6")
    twin.from_line(b"#")
    twin.turn(144, 100)  # the first two edges share a tick
    twin.run_to(20_000)
    assert twin.hazards == {"records-overflow": 1}


def test_every_hazard_that_a_twin_names_has_words():
    source = "".join(path.read_text() for path in Path(rig.sim.__file__).parent.rglob("*.py"))
    named = set(re.findall(r'(?:_hazard\(|_spoil\(|hazards\[)"([a-z-]+)"', source))
    assert len(named) > 25
    assert named <= HAZARDS.keys()


def test_a_hifi_tells_what_it_played_sample_for_sample():
    twin, plays = twin_named("hifi-sd-v5", card_us=6000), []
    twin.on_play.append(plays.append)
    twin.from_host(b"S" + struct.pack("<I", 48_000) + load(3, 48_000) + b"*")
    for time_us, data in ((1000, b"P\3"), (2_000_000, b"P\3"), (2_500_000, b"X")):
        twin.run_to(time_us)
        twin.from_line(data)
    twin.run_to(3_000_000)
    assert [(play.slot, play.played, play.spoiled) for play in plays] == [
        (3, 48_000, False),
        (3, 24_001, False),
    ]
    assert plays[0].sound.samples == load(3, 48_000)[12:]
    assert (plays[0].start_us, plays[0].end_us) == (1000, 1_001_000)
    assert not (twin.sounding or twin.hazards)


def test_a_power_cycle_forgets_sounds_and_shuts_valves():
    hifi, valves = twin_named("hifi-sd-v5"), twin_named("valves2-v2")
    hifi.from_host(load(0, 9000) + b"*P\0")
    valves.from_line(b"B\3B")
    assert hifi.sounding
    for twin in (hifi, valves):
        twin.run_to(1000)
        twin.power_cycle()
    valves.from_line(b"\4")  # no longer the rest of a command
    assert not (hifi.sounding or hifi.slots)
    assert [name for name, value in valves.outputs.items() if value] == ["valve4"]


@pytest.mark.parametrize(("period_us", "is_updated"), [(33, True), (25, False)])
def test_a_wave_players_upper_channels_are_left_out_at_a_high_rate(period_us, is_updated):
    twin = twin_named("wave2x8-v6")
    twin.from_host(b"S" + struct.pack("<f", period_us))
    twin.from_host(b"L\0" + struct.pack("<I", 1000) + b"\xff" * 2000 + b"P\x11\0")
    twin.run_to(5000)
    assert twin.volts(1) > 4.9
    assert (twin.volts(5) > 4.9, "too-fast" not in twin.hazards) == (is_updated, is_updated)


def test_an_unknown_profile_is_refused():
    with pytest.raises(InputError, match="no twin of 'encoder3-v6'"):
        twin_named("encoder3-v6")
