"""What an authority's reply says. Nothing here decides whether to believe it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from asn1crypto import cms, core, parser, tsp

from backstamp.errors import InputError
from backstamp.files import StrPath
from backstamp.limits import MAX_TIMESTAMP_BYTES

_QUOTED_CHARACTERS = 200


class _Reply(core.Sequence):  # type: ignore[misc]
    # The library's own class demands a token, which a refusal does not have.
    _fields: ClassVar[list[tuple[Any, ...]]] = [
        ("status", tsp.PKIStatusInfo),
        ("token", cms.ContentInfo, {"optional": True}),
    ]


@dataclass(frozen=True)
class Token:
    time: datetime
    sha256: str | None
    """The digest that it covers, or None if that was made with another algorithm."""
    nonce: int | None
    signer: str | None
    """None unless exactly one of the certificates that it carries can be the signer's."""
    strict_reply: bytes = field(repr=False)
    """The same signed bytes, in a reply that a strict DER parser accepts."""


def read_token(path: StrPath) -> Token:
    try:
        with Path(path).open("rb") as stream:
            reply = stream.read(MAX_TIMESTAMP_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the timestamp {path}: {error.strerror}.") from error
    if len(reply) > MAX_TIMESTAMP_BYTES:
        raise InputError(f"{path} is over a timestamp's limit of {MAX_TIMESTAMP_BYTES >> 20} MiB.")
    return parse_reply(reply, str(path))


def parse_reply(reply: bytes, name: str) -> Token:
    try:
        parsed = _Reply.load(reply, strict=True)
        status = parsed["status"].native
        if status["status"] in ("granted", "granted_with_mods"):
            return _token(parsed["token"])
        causes = [*(status["status_string"] or ()), *sorted(map(str, status["fail_info"] or ()))]
    except ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError:
        raise InputError(f"{name} is not a well-formed RFC 3161 timestamp reply.") from None
    cause = " ".join(causes)[:_QUOTED_CHARACTERS] or str(status["status"])
    raise InputError(f"{name} holds a refusal, not a timestamp: {cause!r}.")


def _token(token: Any) -> Token:
    signed = token["content"]
    (signer,) = signed["signer_infos"]
    # The type beside the content is not signed, so the signed one must agree.
    types = [a["values"] for a in signer["signed_attrs"].native if a["type"] == "content_type"]
    if signed["encap_content_info"]["content_type"].native != "tst_info" or types != [["tst_info"]]:
        raise ValueError("the signed content is not a timestamp")
    info = signed["encap_content_info"]["content"].parsed
    time, imprint = info["gen_time"].native, info["message_imprint"].native
    if not isinstance(time, datetime) or time.tzinfo is None:
        raise ValueError("the time has no zone")
    is_sha256 = imprint["hash_algorithm"]["algorithm"] == "sha256"
    return Token(
        time=time,
        sha256=imprint["hashed_message"].hex() if is_sha256 else None,
        nonce=info["nonce"].native,
        signer=_signer_name(signed["certificates"], signer["sid"].chosen),
        strict_reply=_strict_reply(token.contents, signed["certificates"].contents),
    )


def _signer_name(certificates: Any, wanted: Any) -> str | None:
    """With a look-alike on board, one certificate could sign and the other show its key usage."""
    matches = {
        certificate.sha256: certificate
        for certificate in (choice.chosen for choice in certificates)
        if (certificate.serial_number, certificate.issuer)
        == (wanted["serial_number"].native, wanted["issuer"])
    }
    return str(matches.popitem()[1].subject.human_friendly) if len(matches) == 1 else None


def _strict_reply(token: bytes, certificates: bytes) -> bytes:
    """Authorities send a chain in its own order, and DER wants it sorted. No signature covers
    that order, or the status."""
    token = token.replace(certificates, b"".join(sorted(_elements(certificates))), 1)
    return _sequence(tsp.PKIStatusInfo({"status": "granted"}).dump() + _sequence(token))


def _elements(contents: bytes) -> Iterator[bytes]:
    while contents:
        length = parser.peek(contents)
        yield contents[:length]
        contents = contents[length:]


def _sequence(contents: bytes) -> bytes:
    return bytes(parser.emit(class_=0, method=1, tag=16, contents=contents))
