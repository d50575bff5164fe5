"""The kinds of field that the sections of a protocol file are made of."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from rig.yamlfile import Text

MAX_ENTRIES = 200


def _present(given: object) -> object:
    if given is None:
        raise ValueError("a value is missing")
    return given


def _listed(given: object) -> object:
    return given if isinstance(given, list) else [_present(given)]


def bare(key: str) -> BeforeValidator:
    """Lets a value stand for `{key: value}`."""
    return BeforeValidator(lambda v: v if isinstance(v, dict) else {key: _present(v)})


_SCALAR = ["string", "number", "boolean"]
Expression = Annotated[
    Any, BeforeValidator(_present), WithJsonSchema({"type": [*_SCALAR, "array"]})
]
Names = Annotated[
    list[Text],
    Field(max_length=MAX_ENTRIES),
    BeforeValidator(_listed),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": ["string", "integer"]}}),
]
Lights = Annotated[
    Any, BeforeValidator(_present), WithJsonSchema({"type": ["string", "array", "object"]})
]


def described(text: str, default: Any = None, **more: Any) -> Any:
    """A field with the help that an editor shows for it."""
    return Field(default, description=text, **more)


def entries(text: str, most: int = MAX_ENTRIES) -> Any:
    """A mapping whose keys the author chooses."""
    return Field(default_factory=dict, description=text, max_length=most)
