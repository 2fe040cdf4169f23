"""Whatever a suspect returned, as arrays and class keys."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backstamp.errors import SuspectError
from backstamp.suspects.protocol import ClassKey


def rows_of(values: Any, count: int) -> Sequence[Any] | NDArray[Any] | None:
    """One entry for each image, or None for an output that cannot be shared out among them."""
    if isinstance(values, list) and len(values) == count:
        return values
    if isinstance(values, Mapping) or (isinstance(values, list) and count == 1):
        return [values] if count == 1 else None
    try:
        array = array_of(values)
    except SuspectError:
        return None
    if array.ndim and len(array) == count:
        return array
    if count == 1:
        return [array]
    flat = array.size == max(array.shape, default=1)
    return array.reshape(count, -1) if flat and array.size and not array.size % count else None


def array_of(value: Any) -> NDArray[Any]:
    """Numbers or text. A missing number becomes NaN, which is how JSON writers spell it."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.double() if value.is_floating_point() else value
    try:
        array = np.asarray(value)
        if array.dtype == object:
            array = array.astype(str if isinstance(array.flat[0], str | bytes) else np.float64)
    except TypeError, ValueError, OverflowError, IndexError:
        raise unreadable() from None
    if array.dtype.kind not in "biufUS":
        raise unreadable()
    return array


def size_of(value: Any) -> int:
    """How many numbers or names a value holds, or 0 if it is not an array of them."""
    try:
        return array_of(value).size
    except SuspectError:
        return 0


def key_of(value: Any) -> ClassKey:
    if isinstance(value, str | bytes):
        # JSON can carry half a surrogate pair, which could not be written to the evidence.
        raw = value.encode(errors="replace") if isinstance(value, str) else value
        return raw.decode(errors="replace")
    if isinstance(value, int | float | np.number | np.bool) and 0 <= value < 2.0**63:
        return int(value)
    raise unreadable()


def unreadable() -> SuspectError:
    return SuspectError(
        "The suspect's answer is not a label, a class index, a list of scores or a mapping from "
        "names to scores. Wrap the suspect in a Python callable that returns one of those."
    )
