"""Checks given values against the fields of a Struct. No message repeats a value: it may be a key.

msgspec converts each value. pydantic would do all of this, but importing it takes as long as a
search.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta, Struct

_TRUE, _FALSE = ("true", "t", "yes", "y", "on", "1"), ("false", "f", "no", "n", "off", "0")
_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_COLLECTIONS = {list: "a list of texts", tuple: "a list of texts", dict: "a table of texts"}
_BOUNDS = {"ge": "at least {:,}", "gt": "over {:,}", "le": "at most {:,}"}


class Before(Struct, frozen=True):
    """In `Annotated`, a step ahead of the conversion. It may raise a ValueError."""

    function: Callable[[Any], Any]


class After(Struct, frozen=True):
    function: Callable[[Any], Any]


class InvalidFields(ValueError):
    def __init__(self, problems: list[tuple[str, str]]) -> None:
        """Each problem is a dotted name and what is wrong, such as "should be a number"."""
        super().__init__(" ".join(f"{name} {problem}." for name, problem in problems))
        self.problems = problems


class FieldType(Struct, frozen=True):
    base: Any
    """Without `Annotated` and `| None`."""
    extras: tuple[object, ...]
    is_optional: bool

    @classmethod
    def of(cls, annotation: Any) -> "FieldType":
        parts = get_args(annotation)
        if get_origin(annotation) is Annotated:
            inner = cls.of(parts[0])
            return cls(inner.base, (*inner.extras, *parts[1:]), inner.is_optional)
        if get_origin(annotation) in (Union, UnionType):
            (inner,) = (cls.of(part) for part in parts if part is not NoneType)
            return cls(inner.base, inner.extras, True)
        return cls(annotation, (), False)

    @property
    def meta(self) -> Meta:
        return next((extra for extra in self.extras if isinstance(extra, Meta)), Meta())

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.base) if get_origin(self.base) is Literal else ()

    @property
    def is_struct(self) -> bool:
        return isinstance(self.base, type) and issubclass(self.base, Struct)


@cache
def field_types(struct: type[Struct]) -> dict[str, FieldType]:
    annotations = get_type_hints(struct, include_extras=True)
    return {name: FieldType.of(annotations[name]) for name in struct.__struct_fields__}


def required_fields(struct: type[Struct]) -> tuple[str, ...]:
    fields = struct.__struct_fields__
    return fields[: len(fields) - len(struct.__struct_defaults__)]


def checked_fields(struct: type[Struct], given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the given values that are fields, converted. Raises InvalidFields."""
    types = {name: kind for name, kind in field_types(struct).items() if name in given}
    missing = [(name, "is required") for name in required_fields(struct) if name not in given]
    return _checked_each(types, given, missing)


def _checked_each(
    types: Mapping[str, FieldType], given: Mapping[str, Any], problems: list[tuple[str, str]]
) -> dict[str, Any]:
    values = {}
    for name, kind in types.items():
        try:
            values[name] = _checked(kind, given[name])
        except InvalidFields as error:
            problems += [(f"{name}.{inner}", problem) for inner, problem in error.problems]
        except ValueError as error:
            problems.append((name, str(error)))
    if problems:
        raise InvalidFields(problems)
    return values


def _checked(kind: FieldType, value: Any) -> Any:
    if value is None and kind.is_optional:
        return None
    for step in (extra for extra in kind.extras if isinstance(extra, Before)):
        value = step.function(value)
    value = _converted(kind, value)
    for later in (extra for extra in kind.extras if isinstance(extra, After)):
        value = later.function(value)
    return value


def _converted(kind: FieldType, value: Any) -> Any:
    if isinstance(value, Mapping) and kind.is_struct:
        if unknown := sorted(value.keys() - field_types(kind.base).keys()):
            raise InvalidFields([(name, "is not a known key") for name in unknown])
        return kind.base(**value)
    if isinstance(value, Mapping) and get_origin(kind.base) is dict:
        item = FieldType.of(get_args(kind.base)[1])
        return _checked_each(dict.fromkeys(value, item), value, [])
    if kind.is_struct:
        if not isinstance(value, kind.base):
            raise ValueError("should be a table")
        return value
    if kind.base is bool and (word := str(value).lower().removesuffix(".0")) in _TRUE + _FALSE:
        return word in _TRUE
    if kind.base in (int, float) and isinstance(value, str | bool):
        with suppress(ValueError):
            value = float(value)  # msgspec reads only JSON's spellings, so not ".5".
    try:
        return msgspec.convert(value, Annotated[kind.base, kind.meta], strict=False)
    except msgspec.ValidationError:
        raise ValueError(f"should be {_describe(kind)}") from None


def _describe(kind: FieldType) -> str:
    if kind.choices:
        return f"{', '.join(map(repr, kind.choices[:-1]))} or {kind.choices[-1]!r}"
    meta = kind.meta
    limits = [
        words.format(limit)
        for bound, words in _BOUNDS.items()
        if (limit := getattr(meta, bound)) is not None
    ]
    limits += ["not empty"] * bool(meta.min_length)
    limits += [f"at most {meta.max_length:,} characters"] if meta.max_length else []
    name = _NAMES.get(kind.base) or _COLLECTIONS[get_origin(kind.base)]
    return f"{name} ({' and '.join(limits)})" if limits else name
