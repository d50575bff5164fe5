"""From an expression's text to a tree.

Python's parser reads the operators. It never sees a name, a quantity or an event, so `return`
can name a state and `2 µL` is one thing. Each comes back as an `ast.Name` holding its own text.
"""

import ast
import math
import re
from itertools import pairwise

from rig import units
from rig.errors import suggest
from rig.task.expressions.values import Mistake
from rig.yamlfile import DOUBTFUL_COMMA

MAX_LENGTH = 1000
MAX_DEPTH = 30

NAME = r"[^\W\d]\w*"
KEYWORDS = frozenset(["and", "or", "not", "if", "else", "in"])
CONSTANTS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_UNIT = rf"(?:\s*(?!(?:{'|'.join(KEYWORDS)})\b)(?:{units.COMPOUND_UNIT}|[^\W\d_]+\b|%))?"
_ATOM = re.compile(rf"""'[^']*'|"[^"]*"|{NAME}(?:\.\w+)?|{units.NUMBER}{_UNIT}""")
_STRAY_HINTS = {
    "%": "; for a remainder write mod(a, b)",
    "^": "; write power(x, y)",
    "&": "; write 'and'",
    "|": "; write 'or'",
}


def names_in(text: str) -> set[str]:
    """Every word in a text that could be a name. The text need not be a valid expression."""
    return set(re.findall(NAME, text))


def _has_decimal_comma(text: str) -> bool:
    """In `uniform(0,5)` the comma parts two numbers, but in `max(0,5, 1)` it is in doubt."""
    while group := re.search(r"[(\[][^()\[\]]*[)\]]", text):
        if DOUBTFUL_COMMA.search(group[0]) and ", " in group[0]:
            return True
        text = text.replace(group[0], "_")
    return bool(DOUBTFUL_COMMA.search(text))


def parse(text: str) -> ast.expr:
    """The tree of an expression's text. Raises `Mistake`, with a hint for the usual slips."""
    if len(text) > MAX_LENGTH:
        raise Mistake(f"an expression is limited to {MAX_LENGTH} characters")
    text = text.translate(units.DASHES)
    if _has_decimal_comma(text):
        raise Mistake(f"'{text}' has a comma inside a number; write decimals with a point")
    atoms: list[str] = []

    def hide(match: re.Match[str]) -> str:
        if match[0] in KEYWORDS:
            return match[0]
        atoms.append(match[0])
        return f" _{len(atoms) - 1} "

    hidden = " ".join(_ATOM.sub(hide, text).split())
    if stray := re.search(r"[^\w ()\[\],+\-*/<>=!]", hidden):
        hint = _STRAY_HINTS.get(stray[0], "")
        raise Mistake(f"'{stray[0]}' has no meaning in the expression '{text}'{hint}")
    try:
        tree = ast.parse(hidden, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        hint = "; compare with ==" if re.search(r"[^=!<>]=[^=]", hidden) else ""
        if " if " in hidden and " else " not in hidden:
            hint = "; write A if CONDITION else B"
        raise Mistake(f"cannot read the expression '{text}'{hint}") from None
    _restore(tree, atoms, 0)
    return tree


def _restore(node: ast.AST, atoms: list[str], depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Mistake(f"an expression is limited to {MAX_DEPTH} levels of operators and brackets")
    if isinstance(node, ast.Name):
        node.id = atoms[int(node.id[1:])]
    elif isinstance(node, ast.keyword) and node.arg:
        node.arg = atoms[int(node.arg[1:])]
    for child in ast.iter_child_nodes(node):
        _restore(child, atoms, depth + 1)


def tree_of(source: object) -> ast.expr:
    """The tree of a YAML value: text, a number, true or false, or a list of these."""
    if isinstance(source, list):
        return ast.List([tree_of(item) for item in source], ast.Load())
    if isinstance(source, dict):
        raise Mistake("expected a value or an expression, but found a mapping")
    if source is None:
        raise Mistake("a value is missing")
    return parse(str(source))


def text_of(node: ast.AST) -> str:
    """A part of an expression as text for a message, cut to 80 characters."""
    text = node.id if isinstance(node, ast.Name) else ast.unparse(node)
    return text if len(text) <= 80 else f"{text[:77]}..."


def given(call: ast.Call, usage: str, options: tuple[str, ...] = ()) -> list[ast.expr]:
    """The call's arguments, which must suit a usage such as `a, b[, c]` or `a, ...`.

    `options` are the names of those that may be given as `name=value`.
    """
    least = usage.split("[")[0].count(",") + 1 - usage.count("...")
    most = math.inf if "..." in usage else usage.count(",") + 1
    name = text_of(call.func)
    for keyword in call.keywords if options else ():
        if keyword.arg not in options:
            raise Mistake(f"{name}() has no '{keyword.arg}='{suggest(keyword.arg, options)}")
    if (call.keywords and not options) or not least <= len(call.args) <= most:
        texts = [text_of(each) for each in call.args]
        cut_in_two = any(a.isdigit() and b[0].isdigit() for a, b in pairwise(texts))
        hint = "; decimals take a point" if cut_in_two and len(texts) > most else ""
        raise Mistake(f"write {name}({usage}), not {text_of(call)}{hint}")
    return call.args
