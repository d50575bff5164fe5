"""The shape of a protocol's `sounds`. Editors show these texts to its author."""

from typing import Self

from pydantic import model_validator

from rig.task.reading.fields import MAX_ENTRIES, Expression, described
from rig.yamlfile import Section, Text

SIDES = ("left", "right", "both")
SOURCES = ("tone", "sweep", "cloud", "noise", "clicks", "file", "steady", "silence", "sequence")


class ClicksEntry(Section):
    """A train of clicks for each ear."""

    left: Expression = described("Clicks a second on the left, such as 20 Hz.", "0 Hz")
    right: Expression = described("Clicks a second on the right.", "0 Hz")
    left_count: Expression = described("In place of rates: just so many clicks on the left.", 0)
    right_count: Expression = described("Just so many clicks on the right.", 0)
    regular: Expression = described("Evenly spaced, and not at random.", False)
    width: Expression = described("How long each click lasts.", "0.2 ms")


class CloudEntry(Section):
    """Short tones that begin one after another, and may overlap."""

    tones: Expression = described("Their frequencies, in order.", ...)
    rate: Expression = described("How many begin each second, such as 100 Hz.", ...)
    each: Expression = described("How long each lasts, such as 30 ms.", ...)


class ModulationEntry(Section):
    """Makes a sound's amplitude rise and fall as a sine."""

    rate: Expression = described("Such as 8 Hz.", ...)
    depth: Expression = described("From 0 to 100 %.", "100 %")


class PulsesEntry(Section):
    """Switches a sound or a voltage on and off."""

    rate: Expression = described("Pulses a second, such as 10 Hz.", ...)
    duration: Expression = described("How long each lasts; by default half the time.")


class PartEntry(Section):
    """One stretch of sound."""

    tone: Expression = described("A frequency such as 5 kHz, or a list of them for a chord.")
    sweep: Expression = described("A tone that glides, such as [5 kHz, 15 kHz].")
    cloud: CloudEntry | None = described("Short tones that begin one after another.")
    noise: Expression = described("'white', or a band such as [2 kHz, 20 kHz].")
    clicks: ClicksEntry | None = described("A train of clicks for each ear.")
    file: Text | None = described("A WAV file, by its path from this protocol's folder.")
    steady: Expression = described("A voltage for an output, such as 3 V.")
    silence: Expression = described("A pause of this length, in a sequence.")
    duration: Expression = described("How long it lasts.")
    level: Expression = described("70 dB, a share of full scale such as 20 %, or a peak in V.")
    ramp: Expression = described("How long it takes to rise, and to fall.")
    side: Expression = described("left, right or both.")
    pulses: PulsesEntry | None = described("Switches it on and off at a rate.")
    modulation: ModulationEntry | None = described("Makes its amplitude rise and fall.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = [key for key in SOURCES if key in type(self).model_fields]
        if sum(getattr(self, key) is not None for key in sources) != 1:
            raise ValueError(f"give exactly one of {', '.join(sources)}")
        if self.steady is not None and self.level is not None:
            raise ValueError("'steady' is its own level, so leave 'level' out")
        if self.silence is not None and self.model_fields_set != {"silence"}:
            raise ValueError("a silence has only its length, as in {silence: 50 ms}")
        return self


class SoundEntry(PartEntry):
    """A sound, or a waveform for a laser. States start it with `play`."""

    sequence: list[PartEntry] | None = described("Parts in turn.", max_length=MAX_ENTRIES)
    background: bool = described("White noise that sounds all session.", False)
    output: Text | None = described("One of a WavePlayer's outputs, in place of a speaker.")
    player: Text | None = described("The device that plays it, if the box has several.")
