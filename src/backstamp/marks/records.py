"""Strict reading of stored JSON, so that no two readers can see different records in it."""

import json
from typing import Annotated, Any

from pydantic import Field, ValidationError

from backstamp.data.preprocessing import Record
from backstamp.errors import InputError

Hex256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_MOST_FAULTS = 1000  # Listing a million would take gigabytes.


def parse_json(data: bytes) -> Any:
    """Raises ValueError for anything but UTF-8 JSON without a repeated key."""
    try:
        return json.loads(data.decode(), object_pairs_hook=_without_repeats)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def parse_record[R: Record](kind: type[R], data: bytes, newest_format: int | None = None) -> R:
    """Raises ValueError with one short cause, or InputError for a later release's format."""
    fields = parse_json(data)
    version = fields.get("format") if isinstance(fields, dict) else None
    if newest_format and isinstance(version, int) and version > newest_format:
        raise InputError(f"The file has format {version}. Upgrade Backstamp to read it.")
    try:
        return kind.model_validate_json(data, strict=True)
    except ValidationError as error:
        raise ValueError(first_cause(error)) from None


def storable(text: str) -> str:
    """Paths and user names may hold bytes that are not UTF-8, and JSON cannot."""
    return text.encode(errors="backslashreplace").decode()


def first_cause(error: ValidationError) -> str:
    if error.error_count() > _MOST_FAULTS:
        return f"{error.error_count()} of its fields are wrong"
    fault = error.errors(include_input=False)[0]
    place = ".".join(map(str, fault["loc"]))[:80]
    cause = fault["msg"].removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise ValueError("a key is repeated")
    return fields
