"""A protocol's sounds, from their entries to the description that a player is given."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from rig.devices.sound import description
from rig.devices.sound.description import Sound, Source, seed_for
from rig.errors import suggest
from rig.task.box import Box
from rig.task.expressions import syntax
from rig.task.expressions.scope import Scope
from rig.task.expressions.sights import SENDING
from rig.task.expressions.values import (
    ANYTHING,
    CONDITION,
    NOTHING,
    PROBABILITY,
    TIME,
    Expr,
    Mistake,
    TrialValues,
    Want,
    innermost,
)
from rig.task.reading.sound_schema import SIDES, ClicksEntry, PartEntry, SoundEntry
from rig.yamlfile import Location

_RATE = Want("number", "hz", low=0)
_HOW_MANY = Want("number", low=0, whole=True)
_VOLTS = Want("number", "v", low=0)
_LEVEL_FIELDS = {"db": "level_db", "": "amplitude", "v": "volts"}

Lookup = Callable[[Expr], Any]  # gives an expression's value
_Maker = Callable[[Lookup], Sound]


@dataclass(frozen=True)
class SoundPlan:
    """One entry under `sounds`, before a trial's values are put into it."""

    name: str
    player: str  # the device
    background: bool
    each_trial: bool  # whether it can differ between trials, if only by an edit
    is_drawn: bool  # whether its random parts are drawn anew for each trial
    varying: tuple[Expr, ...]  # those of its settings that depend on the trial
    has_file: bool
    make: _Maker
    _by_seed: dict[int, Sound] = field(default_factory=dict, compare=False)  # if it is not drawn

    def sound(self, frame: TrialValues) -> Sound:
        """The sound for one trial. The same seed and values give the same samples."""
        if self.is_drawn:
            return self._made(frame)
        if frame.seed not in self._by_seed:
            self._by_seed[frame.seed] = self._made(frame)
        return self._by_seed[frame.seed]

    def _made(self, frame: TrialValues) -> Sound:
        sound = self.make(lambda expr: expr.run(frame))
        trial = frame.number if self.is_drawn else 0
        seed = seed_for(frame.seed, self.name, trial) if sound.is_random else 0
        return replace(sound, seed=seed, each_trial=self.each_trial)


def players_of(box: Box) -> list[str]:
    """The devices that can play."""
    return [name for name, kind in box.devices.items() if "play" in kind.can]


class SoundReader:
    """Reads one entry under `sounds`. A mistake is reported to the scope, and reading goes on."""

    def __init__(self, scope: Scope, box: Box, name: str, spec: SoundEntry) -> None:
        self._scope = scope
        self._box = box
        self._name = name
        self._spec = spec
        self._settings: list[Expr] = []
        self._has_random_clicks = False

    def plan(self) -> SoundPlan:
        """The entry as a plan."""
        spec = self._spec
        uses_before = len(self._scope.uses)
        make = self._part(spec, ("sounds", self._name))
        varying = tuple(expr for expr in self._settings if not expr.constant)
        is_drawn = bool(varying) or self._has_random_clicks
        if spec.background and varying:
            message = "a background is the same all session, so it cannot use a trial's values"
            self._scope.report(("sounds", self._name, "background"), message)
        return SoundPlan(
            name=self._name,
            player=self._player(),
            background=spec.background,
            each_trial=is_drawn or len(self._scope.uses) > uses_before,
            is_drawn=is_drawn,
            varying=varying,
            has_file=any(part.file for part in (spec, *(spec.sequence or ()))),
            make=lambda lookup: replace(make(lookup), background=spec.background),
        )

    def _player(self) -> str:
        spec = self._spec
        where = ("sounds", self._name)
        players = players_of(self._box)
        outputs = {
            output: name
            for name in players
            for output in getattr(self._box.devices[name], "outputs", ())
        }
        if not players:
            hint = "add `speaker: {hifi: {module: 1}}` or `speaker: {sound_card: {}}` to its file"
            message = f"the box '{self._box.name}' has nothing to play it; {hint}"
            if all(problem.message != message for problem in self._scope.document.problems):
                self._scope.report(where, message)
        elif spec.player and spec.player not in players:
            message = f"unknown player '{spec.player}'{suggest(spec.player, players)}"
            self._scope.report((*where, "player"), message)
        elif spec.player or spec.output in outputs:
            return spec.player or outputs[spec.output or ""]
        elif spec.output:
            hint = suggest(spec.output, outputs) or "; name it under a WavePlayer's 'outputs'"
            self._scope.report((*where, "output"), f"unknown output '{spec.output}'{hint}")
        elif "speaker" in players or len(players) == 1:
            return "speaker" if "speaker" in players else players[0]
        else:
            self._scope.report(where, f"say which 'player' plays it: {' or '.join(players)}")
        return ""

    def _read(self, source: object, where: Location, want: Want) -> Expr:
        self._settings.append(self._scope.expression(source, where, SENDING, want))
        return self._settings[-1]

    def _part(self, spec: PartEntry, where: Location) -> _Maker:
        """A whole sound, or one part of a sequence."""
        settings = {
            field: self._read(getattr(spec, key), (*where, key), want)
            for key, field, want in (
                ("duration", "duration_s", TIME),
                ("silence", "duration_s", TIME),
                ("ramp", "ramp_s", TIME),
                ("steady", "volts", _VOLTS),
            )
            if getattr(spec, key) is not None
        }
        if spec.pulses:
            settings["pulse_hz"] = self._read(spec.pulses.rate, (*where, "pulses", "rate"), _RATE)
        if spec.pulses and spec.pulses.duration is not None:
            place = (*where, "pulses", "duration")
            settings["pulse_s"] = self._read(spec.pulses.duration, place, TIME)
        if swing := spec.modulation:
            place = (*where, "modulation")
            settings["modulation_hz"] = self._read(swing.rate, (*place, "rate"), _RATE)
            settings["modulation_depth"] = self._read(swing.depth, (*place, "depth"), PROBABILITY)
        if spec.level is not None:
            settings |= self._level(spec.level, (*where, "level"))
        if spec.side is not None:
            settings |= self._side(spec.side, (*where, "side"))
        source = self._source(spec, where)
        output = self._spec.output or ""

        def make(lookup: Lookup) -> Sound:
            values = {field: lookup(expr) for field, expr in settings.items()}
            return Sound(name=self._name, source=source(lookup), output=output, **values)

        return make

    def _level(self, source: object, where: Location) -> dict[str, Expr]:
        """Its unit says whether it is a sound level, a share of full scale or a voltage."""
        with self._scope.at(where):
            tree = syntax.tree_of(source)
            kind = self._scope.build(tree, SENDING).kind
            lacks_unit = not kind.unit and kind.span and kind.span[1] > 1
            if kind.unit not in _LEVEL_FIELDS or lacks_unit:
                raise Mistake(
                    "a level is in dB (70 dB), a share of full scale (up to 100 %), or in V"
                )
            return {_LEVEL_FIELDS[kind.unit]: self._read(source, where, Want("number", kind.unit))}
        return {}

    def _side(self, source: object, where: Location) -> dict[str, Expr]:
        with self._scope.at(where):
            side = self._scope.named(source, SENDING, "side", list(SIDES))
            self._settings.append(self._scope.guarded(side, where))
            return {"side": self._settings[-1]}
        return {}

    def _source(self, spec: PartEntry, where: Location) -> Callable[[Lookup], Source]:
        if spec.tone is not None:
            tones = self._frequencies(spec.tone, (*where, "tone"))
            return lambda lookup: description.Tones(_as_tuple(lookup(tones)))
        if spec.noise is not None:
            return self._noise(spec.noise, (*where, "noise"))
        if spec.sweep is not None:
            usage = "a sweep is its first and last frequency, such as [5 kHz, 15 kHz]"
            ends = self._pair(spec.sweep, (*where, "sweep"), usage)
            return lambda lookup: description.Sweep(*lookup(ends))
        if cloud := spec.cloud:
            pitches = self._frequencies(cloud.tones, (*where, "cloud", "tones"))
            rate = self._read(cloud.rate, (*where, "cloud", "rate"), _RATE)
            each = self._read(cloud.each, (*where, "cloud", "each"), TIME)
            return lambda at: description.Cloud(_as_tuple(at(pitches)), at(rate), at(each))
        if spec.clicks:
            return self._clicks(spec.clicks, (*where, "clicks"))
        if isinstance(spec, SoundEntry) and spec.sequence is not None:
            parts = [self._part(p, (*where, "sequence", n)) for n, p in enumerate(spec.sequence)]
            return lambda lookup: description.Series(tuple(part(lookup) for part in parts))
        fixed: Source = description.Silence() if spec.steady is None else description.Steady()
        if spec.file is not None:
            with self._scope.at((*where, "file")):
                written_in = Path(self._scope.document.problem((*where, "file"), "").file)
                fixed = description.sound_file(written_in.parent / spec.file)
        return lambda _: fixed

    def _clicks(self, spec: ClicksEntry, where: Location) -> Callable[[Lookup], Source]:
        left, right, left_count, right_count, regular, width = (
            self._read(getattr(spec, key), (*where, key), want)
            for key, want in (
                ("left", _RATE),
                ("right", _RATE),
                ("left_count", _HOW_MANY),
                ("right_count", _HOW_MANY),
                ("regular", CONDITION),
                ("width", TIME),
            )
        )
        self._has_random_clicks |= spec.regular is not True
        has_rates = bool({"left", "right"} & spec.model_fields_set)
        has_counts = bool({"left_count", "right_count"} & spec.model_fields_set)
        if has_rates and has_counts:
            self._scope.report(where, "give rates or counts, and not both")
        elif not has_rates and not has_counts:
            self._scope.report(where, "give a rate for 'left', 'right' or both")

        def make(at: Lookup) -> Source:
            counts = (round(at(left_count)), round(at(right_count))) if has_counts else None
            return description.Clicks(at(left), at(right), bool(at(regular)), at(width), counts)

        return make

    def _frequencies(self, source: object, where: Location) -> Expr:
        """One frequency, or a list of them."""
        expr = self._read(source, where, ANYTHING)

        def run(frame: TrialValues) -> Any:
            given = expr.run(frame)
            for each in _as_tuple(given):
                _RATE.check_value(each, expr.text)
            return given

        with self._scope.at(where):
            if expr.kind.element.shape == "list":
                raise Mistake(f"'{expr.text}' is a list of lists; take one with item()")
            _RATE.check_kind(innermost(expr.kind), expr.text)
            if expr.constant:
                run(TrialValues())
        self._settings[-1] = self._scope.guarded(structs.replace(expr, run=run), where)
        return self._settings[-1]

    def _noise(self, source: object, where: Location) -> Callable[[Lookup], Source]:
        if str(source).lower() in ("white", "true"):
            return lambda _: description.Noise()
        band = self._pair(source, where, "a noise is 'white', or a band such as [2 kHz, 20 kHz]")
        return lambda lookup: description.Noise((lookup(band)[0], lookup(band)[1]))

    def _pair(self, source: object, where: Location, usage: str) -> Expr:
        """A list of two frequencies."""
        with self._scope.at(where):
            tree = syntax.tree_of(source)
            if not isinstance(tree, ast.List) or len(tree.elts) != 2:
                raise Mistake(usage)
            return self._frequencies(source, where)
        return NOTHING


def _as_tuple(given: Any) -> tuple[float, ...]:
    return tuple(given) if isinstance(given, list) else (given,)
