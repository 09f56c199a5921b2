"""JSON schemas for a model's answer, in the subset that every provider's strict mode takes."""

from collections.abc import Iterable

from hermesish.llm.types import Json

TEXT: Json = {"type": "string"}
NUMBER: Json = {"type": "number"}


def object_of(**fields: Json) -> Json:
    all_and_no_others: Json = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields} | all_and_no_others


def list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def one_of(choices: Iterable[str]) -> Json:
    return TEXT | {"enum": list(choices)}
