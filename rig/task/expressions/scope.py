"""The names that a protocol defines, and the checking of expressions against them.

An expression becomes nested functions built from a fixed set, with no loops and no `eval`, so
it can neither run code nor hang.
"""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from rig import units
from rig.errors import InputError, suggest
from rig.task.expressions import operators, syntax
from rig.task.expressions.events import ThresholdPlan
from rig.task.expressions.sights import TOO_SOON, Sight, Stage
from rig.task.expressions.subject import SUBJECT
from rig.task.expressions.values import (
    ANYTHING,
    CONDITION,
    FLAG,
    MAX_LIST_VALUES,
    NOTHING,
    NUMBER,
    WORD,
    BadValue,
    Expr,
    Kind,
    Mistake,
    NeedsUnit,
    ProtocolFault,
    Run,
    TrialValues,
    Unknown,
    Want,
    constant,
    derived,
    either,
    sane,
)
from rig.yamlfile import MAX_PROBLEMS, Document, FileProblems, Location, Problem

END = "end"
_CLOCK = "time"
# What people try, and what the language calls it.
_OTHER_NAMES = {
    **dict.fromkeys(
        ("clock", "now", "elapsed", "session_time"), f"the session's clock is '{_CLOCK}'"
    ),
    **dict.fromkeys(("on", "off"), "write true or false"),
    **{name: f"write subject.{name}" for name in SUBJECT},
}
_OTHER_FUNCTIONS = {
    **dict.fromkeys(("gauss", "gaussian", "randn", "normrnd", "truncnorm"), "normal"),
    **dict.fromkeys(("rand", "random"), "uniform"),
    **dict.fromkeys(("randi", "randint"), "integer"),
    **dict.fromkeys(("exprnd", "expovariate"), "exponential"),
    **dict.fromkeys(("ema", "ewma", "smooth"), "average"),
    **dict.fromkeys(("quantile", "prctile"), "percentile"),
    **dict.fromkeys(("len", "length"), "size"),
    **dict.fromkeys(("std", "stdev"), "sd"),
    **dict.fromkeys(("z", "norminv"), "probit"),
    "poissrnd": "poisson",
    "avg": "mean",
    "clamp": "clip",
}
_SWITCHED_BY = {"port": "light", "output": "output"}
_LIKELY_SLIP = 0.75


class Use(NamedTuple):
    """One place where a protocol uses a name, kept for the checks in `checks.usage`."""

    name: str
    location: Location
    deferred: bool  # as `Sight.deferred`


class Scope:
    """The names of one protocol, which builds its expressions and collects its mistakes.

    Names are declared first. Then `expression` turns each YAML value into an `Expr`, checked for
    what it may see (`Sight`) and what it must give (`Want`). A mistake goes into
    `document.problems`, and reading goes on.
    """

    def __init__(self, document: Document, functions: dict[str, "Function"]) -> None:
        self.document = document
        self.stages: dict[str, Stage] = {}
        self.sources: dict[str, str] = {}  # name: a key of EVENTS
        self.box_roles: dict[str, str] = {}  # what each name in the box file is
        self.words: set[str] = set()
        self.sounds: set[str] = set()
        self.device_events: dict[str, tuple[str, ...]] = {}  # the words that each device raises
        self.thresholds: dict[str, ThresholdPlan] = {}  # by the event's name
        self.states: set[str] = set()
        self.parameters: dict[str, Expr] = {}
        # A value can be used above its own entry, so a protocol is read until these settle.
        self.kinds: dict[str, Kind] = {}
        self.drawn: set[str] = set()  # so far, in order
        self.tracks: dict[tuple[str, ...], Run] = {}  # each notes a decided trial, for history
        self.groups: dict[str, list[str]] = {}  # their members
        self.subject: dict[str, Expr] = {}  # what `subject.weight` and the like stand for
        self.subject_reads: list[str] = []  # each time that one of those is read
        self.missing_is_false = False  # see `Protocol.missing_is_false`
        self.watched: dict[str, Location] = {}  # the events that expressions look at
        self.definitions: dict[str, tuple[str, Location]] = {}  # name: (what it is, where)
        self.ranged: set[str] = set()  # the parameters that have a min or a max
        self.uses: list[Use] = []
        self.random: set[str] = set()  # the values that are drawn at random
        self.draw_names: list[str] = []  # of the random numbers that each trial may use
        self.unknown: dict[Problem, str] = {}  # the word behind each report of an unknown one
        self._functions = functions
        self.location: Location = ()  # of what is being read
        self._draws = 0

    def report(self, location: Location, message: str) -> None:
        """Note a problem at a line of the protocol. Too many raise `FileProblems`."""
        problems = self.document.problems
        problems.append(self.document.problem(location, message))
        if len(problems) > MAX_PROBLEMS:
            last = f"the check stops after {MAX_PROBLEMS} problems; mend these first"
            raise FileProblems([*problems[:-1], problems[-1]._replace(message=last)])

    def mistake(self, location: Location, mistake: Mistake) -> None:
        """Report a mistake, and point at a parameter's default too or instead if that caused it."""
        for name in mistake.texts if isinstance(mistake, BadValue) else ():
            if name not in self.parameters or location[:1] == ("parameters",):
                continue
            if not isinstance(mistake, NeedsUnit):
                self.report(("parameters", name, "default"), str(mistake))
            elif name not in self.ranged:  # a range with no unit says that none was meant
                location = ("parameters", name, "default")
        self.report(location, str(mistake))
        if isinstance(mistake, Unknown):
            self.unknown[self.document.problems[-1]] = mistake.word

    @contextmanager
    def at(self, location: Location) -> Iterator[None]:
        """Report a mistake made in the block as being here, and carry on after it."""
        self.location = location
        self._draws = 0
        try:
            yield
        except FileProblems:
            raise
        except Mistake as mistake:
            self.mistake(location, mistake)
        except InputError as error:
            self.report(location, str(error))
        except (ArithmeticError, ValueError) as error:
            self.report(location, _plainly(error))

    def declare(self, name: str, stage: Stage, location: Location) -> None:
        """Define the name of a parameter or a value. A taken or bad name is reported."""
        with self.at(location):
            check_name(name)
            if name in self.sources:
                raise Mistake(f"'{name}' is the name of a {self.sources[name]}; choose another")
            if name in self.groups:
                raise Mistake(f"'{name}' is the name of a group; choose another")
            if name in self.words:
                raise Mistake(f"'{name}' is already a label; choose another name")
            recorded_again = stage == "record" and self.stages.get(name) == "record"
            if name in self.stages and not recorded_again:
                raise Mistake(f"'{name}' is already a {self.stages[name]} value")
            self.definitions.setdefault(
                name, (stage if stage == "parameter" else "value", location)
            )
        if name not in self.sources:
            self.stages.setdefault(name, stage)

    def expression(
        self, source: object, location: Location, sight: Sight, want: Want = ANYTHING
    ) -> Expr:
        """A checked expression, which names its line if it fails during a session."""
        with self.at(location):
            tree = syntax.tree_of(source)
            return self.guarded(self.wanted(tree, sight, want), location)
        return NOTHING

    def guarded(self, expr: Expr, location: Location) -> Expr:
        """Make an expression raise `ProtocolFault`, naming this line, if it fails in a trial."""
        if expr.constant:
            return expr
        place = partial(self.document.problem, location)
        run = expr.run

        def guarded(frame: TrialValues) -> Any:
            try:
                return run(frame)
            except (Mistake, ArithmeticError, ValueError) as error:
                raise ProtocolFault(place(_plainly(error)), frame) from None

        return replace(expr, run=guarded)

    def wanted(self, node: ast.expr, sight: Sight, want: Want) -> Expr:
        """Build an expression that must suit `want`: its kind now, and its value in each trial."""
        expr = self.build(node, sight)
        text = syntax.text_of(node)
        want.check_kind(expr.kind, text)
        run = expr.run
        check = want.check_value
        if want.shape == "number" and expr.kind.shape == "flag":  # a missing flag is false
            expr = derived(expr.kind, lambda f: check(bool(run(f)), text), expr)
        elif want.shape not in ("any", "flag"):
            expr = derived(expr.kind, lambda f: check(run(f), text), expr)
        return replace(expr, text=text)

    def note_use(self, name: str, *, deferred: bool = False) -> None:
        """Note that what is being read uses this name."""
        self.uses.append(Use(name, self.location, deferred))

    def draw_key(self) -> str:
        """A name of its own for each draw, taken from where it stands."""
        self._draws += 1
        self.random.add(str(self.location[1]))
        return f"{'.'.join(map(str, self.location[1:]))}#{self._draws}"

    def build(self, node: ast.expr, sight: Sight) -> Expr:
        """Turn a syntax tree into an expression. Raises `Mistake` for the first thing wrong."""

        def part(child: ast.expr, want: Want = ANYTHING) -> Expr:
            return self.wanted(child, sight, want)

        match node:
            case ast.Name(id=text):
                return self._atom(text, sight)
            case ast.List(elts=items):
                return _list([part(item) for item in items])
            case ast.BinOp(left=left, op=op, right=right):
                return operators.arithmetic(op, part(left), part(right))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                test = part(operand, CONDITION)
                return derived(FLAG, lambda f: not test.run(f), test)
            case ast.UnaryOp(op=op, operand=operand):
                sign = constant(-1 if isinstance(op, ast.USub) else 1)
                return operators.arithmetic(ast.Mult(), sign, part(operand))
            case ast.BoolOp(op=op, values=values):
                tests = [part(value, CONDITION) for value in values]
                return operators.logic(all if isinstance(op, ast.And) else any, tests)
            case ast.Compare(left=left, ops=ops, comparators=rest):
                sides = [part(side) for side in (left, *rest)]
                recorded = any(self.stages.get(side.text) == "record" for side in sides)
                return operators.comparison(
                    ops, sides, recorded=recorded, missing_is_false=self.missing_is_false
                )
            case ast.IfExp(test=condition, body=then, orelse=otherwise):
                test = part(condition, CONDITION)
                if_so = self._narrowed(part(then), condition, ast.NotEq)
                if_not = self._narrowed(part(otherwise), condition, ast.Eq)
                return operators.conditional(test, if_so, if_not)
            case ast.Call(func=ast.Name(id=name)):
                if name not in self._functions:
                    raise Mistake(f"unknown function '{name}'{self._function_hint(name)}")
                return self._functions[name](self, node, sight)
        hints = {ast.Tuple: "; write a list in [ ]", ast.Subscript: "; write item(list, position)"}
        hint = hints.get(type(node), "")
        raise Mistake(f"'{syntax.text_of(node)}' is not allowed in an expression{hint}")

    def _narrowed(self, branch: Expr, test: ast.expr, rules_out: type[ast.cmpop]) -> Expr:
        """In `none if cue == quiet else cue`, the last `cue` is never `quiet`."""
        match test:
            case ast.Compare(left=ast.Name(id=name), ops=[op], comparators=[ast.Name(id=word)]):
                is_ruled_out = isinstance(op, rules_out) and word not in self.stages
                if is_ruled_out and name == branch.text and branch.kind.words - {word}:
                    kind = replace(branch.kind, words=branch.kind.words - {word})
                    return replace(branch, kind=kind)
        return branch

    def _function_hint(self, name: str) -> str:
        folded = name.casefold()
        if folded in _OTHER_FUNCTIONS:
            return f"; here it is called {_OTHER_FUNCTIONS[folded]}()"
        if folded in ("lognormal", "lognrnd"):
            return "; write exp(normal(mean, sd)), times 1 s for a time"
        if name in self.stages or folded in (_CLOCK, "trial"):
            return f"; '{name}' is a value, so leave out the brackets"
        if likely := get_close_matches(folded, self._functions, 1, _LIKELY_SLIP):
            return f"; did you mean '{likely[0]}'?"
        return f"; the functions are {', '.join(sorted(self._functions))}"

    def _atom(self, text: str, sight: Sight) -> Expr:
        if text[0] in "'\"":
            return constant(text[1:-1])
        if re.fullmatch("0[0-9]+", text):  # an id such as 007
            return constant(text)
        if text[0] in "0123456789.":
            value, unit = units.parse(text)
            whole = not unit and text.isdigit()
            return constant(int(sane(value)) if whole else sane(value), unit)
        if text.startswith("subject.") and "subject" not in self.sources:
            if (name := text.removeprefix("subject.")) not in self.subject:
                raise Mistake(f"a subject has no '{name}'{suggest(name, SUBJECT)}")
            self.subject_reads.append(name)
            return self.subject[name]
        if text.startswith(("session.", "trial.")) and text.partition(".")[0] not in self.sources:
            name = text.partition(".")[2]
            hint = f"write '{name}' alone" if name in self.stages else "a value has its name alone"
            raise Mistake(f"there is no '{text}'; {hint}, and the session's clock is '{_CLOCK}'")
        if "." in text:
            raise Mistake(f"'{text}' is an event; use it in first(), last() or count()")
        if text in self.stages:
            return self._variable(text, sight)
        if text.lower() in syntax.CONSTANTS:
            return constant(syntax.CONSTANTS[text.lower()])
        if text in self.groups:
            self.note_use(text)
            return _list([constant(member) for member in self.groups[text]])
        if self.is_word(text):
            return constant(text)
        if text in ("trial", _CLOCK):
            if "trial" not in sight.stages:
                raise Mistake(f"'{text}' {TOO_SOON['trial']}")
            if text == _CLOCK:
                return Expr(Kind("number", "s"), lambda f: f.time_s)
            return Expr(NUMBER, lambda f: f.count + 1)
        if text in self.subject and not sight.stages:  # as in a curriculum's parameters
            return self._atom(f"subject.{text}", sight)
        known = {*self.stages, *self.words, *self.sources, *self.states, *self.sounds, *self.groups}
        hint = suggest(text, sorted(known))
        if text.lower() in _OTHER_NAMES and not get_close_matches(text, known, 1, _LIKELY_SLIP):
            hint = f"; {_OTHER_NAMES[text.lower()]}"
        elif "did you mean" not in hint and "send" in self.location:
            hint = f"; to send it as text, put it in quotes within quotes: \"'{text}'\""
        elif "did you mean" not in hint:
            hint = "; if it is meant as a word, list it under 'labels'"
        elif "record" in self.location:
            hint += " If it is meant as a word, list it under 'labels'"
        raise Unknown("name", text, hint)

    def is_word(self, text: str) -> bool:
        """Whether a bare name stands for itself: a label, state, sound or source of events."""
        groups = (self.words, self.sources, self.states, self.sounds, (END,))
        return any(text in group for group in groups)

    def _variable(self, name: str, sight: Sight) -> Expr:
        stage = self.stages[name]
        self.note_use(name, deferred=sight.deferred)
        if stage not in sight.stages:
            raise Mistake(f"'{name}' {TOO_SOON[stage].format(name=name)}")
        if stage == "parameter":
            return self.parameters.get(name, NOTHING)
        if name not in self.drawn and stage == sight.among:
            if self.location[1:2] == (name,):
                has_past = stage == "trial" and self.location[-1] != "start"
                hint = f"; previous({name}, DEFAULT) gives the last trial's" * has_past
                raise Mistake(f"'{name}' cannot be worked out from itself{hint}")
            raise Mistake(f"'{name}' is worked out later; move it above this line")
        return Expr(self.kinds.get(name, NOTHING.kind), lambda f: f.values.get(name))

    def named(self, text: object, sight: Sight, role: str, known: list[str]) -> Expr:
        """One of the known names, or an expression that gives one."""
        if isinstance(text, str) and text in self.groups:
            hint = f"draw one under 'trial', with choice({text})"
            raise Mistake(f"'{text}' is a group, and one {role} is needed here; {hint}")
        if isinstance(text, str) and text not in self.stages and re.fullmatch(syntax.NAME, text):
            expr = replace(constant(text), text=text)
        else:
            expr = self.wanted(syntax.tree_of(text), sight, WORD)
        for word in sorted(expr.kind.words - set(known)):
            values = [name for name, kind in self.kinds.items() if kind.shape == "word"]
            groups = [name for name, members in self.groups.items() if {*members} <= {*known}]
            hint = suggest(word, known + values + groups) if known else "; the box file names none"
            if not known and role == "output":
                hint += f", so add its line there, as in `outputs: {{{word}: BNC1}}`"
            if (its_role := self.box_roles.get(word)) and role in _SWITCHED_BY:
                hint = f"; that is the box's {its_role} '{word}'"
                if its_role in _SWITCHED_BY:
                    hint += f", which is switched with '{_SWITCHED_BY[its_role]}'"
            raise Unknown(role, word, hint)
        return expr


Function = Callable[[Scope, ast.Call, Sight], Expr]


def _list(parts: list[Expr]) -> Expr:
    item = either(part.kind for part in parts)
    size = sum(part.kind.size for part in parts)
    if size > MAX_LIST_VALUES or item.element.shape == "list":
        raise Mistake(f"a list is limited to {MAX_LIST_VALUES} values, in lists at most two deep")
    runs = [part.run for part in parts]
    kind = Kind("list", item=item, size=max(size, 1), places=tuple(p.kind for p in parts))
    return derived(kind, lambda f: [run(f) for run in runs], *parts)


def check_name(name: str) -> None:
    """Raise `Mistake` unless a protocol or a box file may give something this name."""
    if not re.fullmatch(syntax.NAME, name) or len(name) > 60:
        raise Mistake(
            f"'{name}' cannot be a name; use up to 60 letters, digits and _, starting with no digit"
        )
    if name in syntax.KEYWORDS or name.lower() in syntax.CONSTANTS or name == "trial":
        raise Mistake(f"'{name}' is a reserved word; choose another name")


def _plainly(error: Exception) -> str:
    if isinstance(error, Mistake):
        return str(error)
    if isinstance(error, ZeroDivisionError):
        return "division by zero"
    return "a number is outside the range that this calculation allows"
