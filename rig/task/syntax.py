"""From an expression's text to a tree.

Python's parser reads the operators. It never sees a name, a quantity or an event, so `return`
can name a state and `2 µL` is one thing. Each comes back as an `ast.Name` holding its own text.
"""

import ast
import re

from rig import units
from rig.task.values import Mistake

MAX_LENGTH = 1000
MAX_DEPTH = 30

NAME = r"[^\W\d]\w*"
KEYWORDS = frozenset(["and", "or", "not", "if", "else", "in"])
CONSTANTS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_UNIT = rf"(?:\s*(?!(?:{'|'.join(KEYWORDS)})\b)(?:[^\W\d_]+\b|%))?"
_ATOM = re.compile(rf"""'[^']*'|"[^"]*"|{NAME}(?:\.\w+)?|{units.NUMBER}{_UNIT}""")
_DECIMAL_COMMA = re.compile(r"(?<![\w.])[0-9]+,[0-9]")
_COMMA_HINT = "; if a comma is meant as a decimal comma, write a point"


def names_in(text: str) -> set[str]:
    return set(re.findall(NAME, text))


def comma_hint(text: str) -> str:
    return _COMMA_HINT if _DECIMAL_COMMA.search(text) else ""


def parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise Mistake(f"an expression is limited to {MAX_LENGTH} characters")
    # In `uniform(0,5)` the comma parts two numbers, but in `max(0,5, 1)` it is in doubt.
    if _DECIMAL_COMMA.search(text) and (", " in text or not re.search(r"[(\[]", text)):
        raise Mistake(f"'{text}' has a comma inside a number; write decimals with a point")
    atoms: list[str] = []

    def hide(match: re.Match[str]) -> str:
        if match[0] in KEYWORDS:
            return match[0]
        atoms.append(match[0])
        return f" _{len(atoms) - 1} "

    hidden = " ".join(_ATOM.sub(hide, text).split())
    if stray := re.search(r"[^\w ()\[\],+\-*/<>=!]", hidden):
        raise Mistake(f"'{stray[0]}' has no meaning in an expression: '{text}'")
    try:
        tree = ast.parse(hidden, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        hint = "; compare with ==" if re.search(r"[^=!<>]=[^=]", hidden) else ""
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
    return parse(str(source))


def text_of(node: ast.AST) -> str:
    text = ast.unparse(node)
    return text if len(text) <= 80 else f"{text[:77]}..."
