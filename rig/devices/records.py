"""The journal's records about devices. A new type derives directly from `Record`, here."""

from typing import Literal

from msgspec import Struct

from rig.record import Record, Seconds, TrialNumber

NOT_LISTENING = "not_listening"  # a note: a program refused what it was told


class DeviceConnectedRecord(Record, frozen=True, tag="device"):
    """A device was checked and set up, at the start or after its link was lost."""

    device: str
    kind: str
    firmware: int | None = None  # a module's


class DeviceLostRecord(Record, frozen=True, tag="device_lost"):
    """A device failed or went away. What it did since `heard_s` is in doubt."""

    device: str
    reason: str
    heard_s: Seconds  # when its link was last known to work


class DeviceNoteRecord(Record, frozen=True, tag="device_note"):
    """Whatever else a driver puts on record. A lab's own kind has only this type."""

    device: str
    what: str
    details: dict[str, object] = {}


class SpeakerRecord(Record, frozen=True, tag="speaker"):
    """The calibration by which a player's levels in dB were set."""

    device: str
    calibration: dict[str, object]  # as in its file


class SoundMadeRecord(Record, frozen=True, tag="sound"):
    """What a sound was from this trial on, until the next such record of the same name."""

    trial: TrialNumber
    device: str
    sound: str
    description: dict[str, object]  # all that decides its samples, with its seed
    duration_s: Seconds | None = None  # None for a background, which also has no samples
    rate_hz: float | None = None
    crc32: int | None = None  # of its 16-bit samples, little-endian and left first
    left_clicks_s: tuple[Seconds, ...] = ()  # from its start
    right_clicks_s: tuple[Seconds, ...] = ()
    files: dict[str, str] = {}  # the SHA-256 of each file that it is made from, by path


class SoundPlayedRecord(Record, frozen=True, tag="play"):
    """A state that was entered at `t` started a sound, or stopped whatever was playing."""

    trial: TrialNumber
    device: str
    sound: str | None = None  # None for a stop
    crc32: int | None = None  # as in the `sound` record that describes it


class SoundDelayRecord(Record, frozen=True, tag="play_delay"):
    """How the sound that a state asked for at `t` came out of the computer's sound card."""

    device: str
    delay_s: Seconds | None = None  # until its first sample was due out; None if it never was
    gaps: int = 0  # times that the card ran out of samples while it played


class ToldRecord(Record, frozen=True, tag="told"):
    """A state that was entered at `t` told a program these values."""

    device: str
    values: dict[str, object]
    late_ms: float  # beyond the quickest of the board's recent reports


class Column(Struct, frozen=True, omit_defaults=True):
    """One field of a stream's rows. Its value is `offset + scale * stored`."""

    name: str
    stored_as: Literal["u1", "u2", "u4", "i2", "i4", "i8", "f4", "f8"]  # little-endian, unpadded
    unit: str = ""
    scale: float = 1.0
    offset: float = 0.0
    adds_up: bool = False  # a running total, which goes on from where the last file left it


class StreamRecord(Record, frozen=True, tag="stream"):
    """A file of a stream was begun. A stream has one for each unbroken run of its clock."""

    device: str
    stream: str
    file: str  # within the session's folder, with forward slashes
    columns: tuple[Column, ...]
    # Row k is at k / rate_hz by the device's clock. With no rate, the first column is that time.
    rate_hz: float | None = None


class ClockPairRecord(Record, frozen=True, tag="clock_pair"):
    """At `t` on the session's time line, the clock of a stream's file read `device_s`."""

    file: str
    device_s: Seconds
