"""What a state asks of devices as it is entered: `play`, `stop`, `zero` and `tell`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from rig.errors import suggest
from rig.task.box import Box
from rig.task.expressions import syntax
from rig.task.expressions.scope import Scope
from rig.task.expressions.sights import RECORDING, SENDING
from rig.task.expressions.values import ANYTHING, NOTHING, WORD, Expr, Mistake, Unknown
from rig.task.reading import schema
from rig.yamlfile import Location

if TYPE_CHECKING:
    from rig.task.devices.sounds import SoundPlan

_DOES = {"play": "plays sounds", "zero": "is a wheel", "tell": "can be told"}


class Cues(Struct, frozen=True):
    """One state's requests to devices, before a trial's values are put in."""

    plays: list[Expr] = []  # each gives a sound's name, or none
    stops: list[str] = []  # players
    zeroes: list[str] = []  # wheels
    tells: dict[str, dict[str, Expr]] = {}  # by program, then by name


class CueReader:
    """Reads the keys of a state that concern devices."""

    def __init__(self, scope: Scope, box: Box, sounds: Mapping[str, "SoundPlan"]) -> None:
        self._scope = scope
        self._box = box
        self._sounds = sounds

    def cues(self, spec: schema.StateEntry, where: Location) -> Cues:
        """Mistakes are reported to the scope, and left out."""
        tells = {
            device: {
                key: self._told(each, (*where, "tell", device, key)) for key, each in told.items()
            }
            for device, told in spec.tell.items()
            if self._is_device(device, "tell", (*where, "tell", device))
        }
        return Cues(
            plays=self._plays(spec.play, (*where, "play")),
            stops=[name for name in spec.stop if self._is_device(name, "play", (*where, "stop"))],
            zeroes=[name for name in spec.zero if self._is_device(name, "zero", (*where, "zero"))],
            tells=tells,
        )

    def _is_device(self, name: str, able_to: str, where: Location) -> bool:
        able = [each for each, kind in self._box.devices.items() if able_to in kind.can]
        if name in able:
            return True
        if able_to == "play" and name in self._sounds:
            player = self._sounds[name].player or "speaker"
            message = f"a player stops whatever it is playing, so write 'stop: {player}'"
        else:
            hint = suggest(name, able) if able else "; the box file names none"
            message = f"'{name}' is not a device that {_DOES[able_to]}{hint}"
        self._scope.report(where, message)
        return False

    def _told(self, source: object, where: Location) -> Expr:
        expr = self._scope.expression(source, where, RECORDING)
        if expr.kind.shape == "list":
            self._scope.report(where, "a list cannot be told; give each value a name of its own")
        return expr

    def _plays(self, given: object, where: Location) -> list[Expr]:
        plays = []
        busy: dict[str, str] = {}
        for place, source in enumerate(given if isinstance(given, list) else [given]):
            with self._scope.at((*where, place)):
                play = self._sound_name(source)
                players = {self._sounds[name].player for name in play.kind.words} - {""}
                for player in sorted(players & busy.keys()):
                    raise Mistake(
                        f"'{player}' starts one sound at a time, and has '{busy[player]}' here; "
                        "give each a state of its own, or make them one chord or sequence"
                    )
                busy |= dict.fromkeys(players, play.text)
                plays.append(self._scope.guarded(play, (*where, place)))
        return plays

    def _sound_name(self, source: object) -> Expr:
        """A sound's name, or an expression that gives one or none."""
        scope = self._scope
        is_bare = isinstance(source, str) and syntax.names_in(source) == {source}
        if is_bare and source not in scope.stages:
            if not scope.sounds:
                raise Unknown("sound", str(source), "; the protocol has no 'sounds'")
            play = scope.named(source, SENDING, "sound", sorted(scope.sounds))
        else:
            play = scope.wanted(syntax.tree_of(source), SENDING, ANYTHING)
            WORD.check_kind(play.kind, play.text)
        for name in sorted(play.kind.words):
            if name not in scope.sounds:
                raise Mistake(f"'{play.text}' can be '{name}', which is not a sound")
            if name not in self._sounds:  # its own mistake is already reported
                return NOTHING
            if self._sounds[name].background:
                raise Mistake(f"'{name}' is the background, which sounds all session by itself")
        return play
