"""Checks JSON against a type of an SDK exactly: no unknown key, and no value converted to fit."""

import json
from collections.abc import Hashable
from functools import cache
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import CoreSchema, SchemaValidator


def request_faults(params: Hashable, body: object) -> list[str]:
    """`params` is a TypedDict. The SDKs also take their own objects in places, which no JSON value is."""
    try:
        _request_validator(params).validate_python(body, strict=True, extra="forbid")
    except ValidationError as error:
        return _describe(error)
    return []


def event_faults(model: Hashable, event: object) -> list[str]:
    try:
        _adapter(model).validate_json(json.dumps(event), strict=True, extra="forbid")
    except ValidationError as error:
        return _describe(error)
    return []


@cache
def _adapter(kind: Hashable) -> TypeAdapter[Any]:
    adapter: TypeAdapter[Any] = TypeAdapter(cast(Any, kind))
    # The SDKs put off building their schemas.
    adapter.rebuild()
    return adapter


@cache
def _request_validator(params: Hashable) -> SchemaValidator:
    return SchemaValidator(cast(CoreSchema, _eager(_adapter(params).core_schema)))


def _eager(schema: object) -> object:
    """Makes a list of each `Iterable`, whose items pydantic would check only when someone reads them."""
    if isinstance(schema, list | tuple):
        return type(schema)(_eager(item) for item in schema)
    if not isinstance(schema, dict):
        return schema
    copy = {key: _eager(value) for key, value in schema.items()}
    if copy.get("type") == "generator":
        copy["type"] = "list"
    return copy


def _describe(error: ValidationError) -> list[str]:
    """A union reports on each of its members. Those whose `type` or `role` differs are of no interest."""
    faults = error.errors()
    tags = [fault["loc"] for fault in faults if fault["type"] == "literal_error"]
    others = {place[:-1] for place in tags if place[-1] in ("type", "role")}
    near = [
        fault
        for fault in faults
        if fault["type"] != "model_type" and not any(fault["loc"][: len(other)] == other for other in others)
    ]
    deepest = sorted(near or faults, key=lambda fault: -len(fault["loc"]))[:5]
    return [f"{_path(fault['loc'])}: {fault['msg']}" for fault in deepest]


def _path(place: tuple[int | str, ...]) -> str:
    return ".".join(str(step) for step in place if "[" not in str(step))
