"""The protocol language as a JSON Schema, for completion and help in editors."""

from typing import Any

from rig.task.reading.schema import ProtocolFile

_SHORT_FORMS = {"ParameterEntry": "default", "TrialValue": "value"}
_WORDS = ("yes", "no", "Yes", "No")


def json_schema() -> dict[str, Any]:
    """The schema that `rig schema` prints, in draft 7.

    A protocol that extends another may leave anything out, and remove anything with null.
    """
    generated = ProtocolFile.model_json_schema(ref_template="#/definitions/{model}")
    models = {"Protocol": generated, **generated.pop("$defs")}
    for name, key in _SHORT_FORMS.items():
        models[name] = {"anyOf": [models[name], models[name]["properties"][key]]}
    whole = {name: _adapted(model, "") for name, model in models.items()}
    changes = {f"{name}Changes": _adapted(model, "Changes") for name, model in models.items()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Rig protocol",
        "if": {"required": ["extends"]},
        "then": {"$ref": "#/definitions/ProtocolChanges"},
        "else": {"$ref": "#/definitions/Protocol"},
        "definitions": whole | changes,
    }


def _adapted(part: dict[str, Any], suffix: str) -> dict[str, Any]:
    """One part of pydantic's schema as editors need it. With a suffix, all of it is optional."""

    def entry(inner: dict[str, Any]) -> dict[str, Any]:
        adapted = _adapted(inner, suffix)
        if not suffix:
            return adapted
        described = {key: adapted.pop(key) for key in ("description",) if key in adapted}
        return {**described, "anyOf": [adapted, {"type": "null"}]}

    left_out = ("title", "default", *(("required", "maxProperties") if suffix else ()))
    result = {key: value for key, value in part.items() if key not in left_out}
    if "$ref" in result:  # draft 7 ignores whatever stands beside a reference
        result["allOf"] = [{"$ref": result.pop("$ref") + suffix}]
    if "anyOf" in result:
        result["anyOf"] = [_adapted(each, suffix) for each in result["anyOf"]]
    if "properties" in result:
        result["properties"] = {key: entry(each) for key, each in result["properties"].items()}
    if isinstance(result.get("additionalProperties"), dict):
        result["additionalProperties"] = entry(result["additionalProperties"])
    if result.get("type") == "boolean":
        result["anyOf"] = [{"type": result.pop("type")}, {"enum": list(_WORDS)}]
    return result
