"""Requests and replies as plain values, and what a protocol must make of them."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from backstamp.data.fitting import Pixels
from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import SuspectError
from backstamp.suspects.inputs import TensorInput
from backstamp.suspects.protocol import Answer

Describe = Callable[[str], Awaitable[Any]]
"""Fetches the JSON at a path on the server, or None if the server does not offer it."""

_QUOTED_BYTES = 4096
# As precise as float32 near 1, and half as long as the digits of the same number as a double.
_DECIMALS = 7


@dataclass(frozen=True)
class Request:
    path: str
    body: bytes | None = None
    """None makes it a GET."""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_web_page(self) -> bool:
        return self.body[:_QUOTED_BYTES].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")

    def json(self) -> Any:
        """The body as JSON, with NaN and Infinity allowed, as TensorFlow Serving writes them."""
        if self.is_web_page:
            raise SuspectError(
                "The suspect sent a web page instead of JSON. The URL may lead to a login page or "
                "to a site rather than to its API."
            )
        try:
            return json.loads(self.body)
        except ValueError, RecursionError:
            raise SuspectError("The suspect's reply is not JSON. Check --protocol.") from None

    def entry(self, name: str) -> Any:
        """One entry of a JSON object, or None if the body is anything else."""
        try:
            return self.json().get(name)
        except SuspectError, AttributeError:
            return None

    def complaint(self) -> str:
        """The server's own words about a fault."""
        said = self.entry("error") or self.entry("message") or self.entry("detail")
        if said or self.is_web_page:
            return str(said or "")[:_QUOTED_BYTES]
        return self.body[:_QUOTED_BYTES].decode(errors="replace")


class Dialect(Protocol):
    """One protocol, as one served model speaks it."""

    @property
    def input(self) -> TensorInput | None:
        """None if the model takes encoded images."""

    @property
    def fixed_batch(self) -> int | None: ...

    def request(self, images: Pixels, preprocessing: Preprocessing) -> Request: ...

    def answers(self, reply: Reply, count: int) -> list[Answer]:
        """`count` includes the blank images that fill a fixed batch."""


def json_request(path: str, document: object) -> Request:
    return Request(path, to_json(document), {"content-type": "application/json"})


def json_numbers(tensor: NDArray[Any]) -> Any:
    if tensor.dtype.kind == "f":
        tensor = tensor.astype(np.float64).round(_DECIMALS)
    return tensor.tolist()
