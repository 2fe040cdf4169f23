"""Whether a token's date holds."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response

from backstamp.errors import InputError
from backstamp.files import StrPath
from backstamp.limits import MAX_TIMESTAMP_BYTES
from backstamp.timestamps.reply import Token

Roots = list[x509.Certificate]


@dataclass(frozen=True)
class Timestamp:
    """The result of checking a token. One that does not hold has no time and no authority."""

    seal_sha256: str | None
    reason: str
    time: datetime | None = None
    authority: str | None = None

    @property
    def holds(self) -> bool:
        return self.time is not None


def read_roots(path: StrPath | None) -> Roots:
    if path is None:
        return []
    try:
        with Path(path).open("rb") as stream:
            return x509.load_pem_x509_certificates(stream.read(MAX_TIMESTAMP_BYTES))
    except OSError as error:
        raise InputError(f"Cannot read the root certificate {path}: {error.strerror}.") from error
    except ValueError, x509.InvalidVersion:
        raise InputError(
            f"{path} holds no PEM certificate. A DER file can be converted with "
            "`openssl x509 -inform DER -in FILE -out ROOT.pem`."
        ) from None


def judge_token(token: Token, seal_sha256: str | None, roots: Roots) -> Timestamp:
    if fault := _fault(token, seal_sha256, roots):
        return Timestamp(seal_sha256, fault)
    reason = "The token covers this seal, and its signature leads to the given root certificate."
    return Timestamp(seal_sha256, reason, token.time.astimezone(UTC), token.signer)


def _fault(token: Token, seal_sha256: str | None, roots: Roots) -> str | None:
    if token.sha256 is None or token.sha256 != seal_sha256:
        return "The token does not cover the SHA-256 of this mark's seal."
    if not roots:
        return "No root certificate was given, so anyone could have made the token."
    if token.signer is None:
        return "The token does not carry exactly one certificate for its signer."
    try:
        reply = decode_timestamp_response(token.strict_reply)
        VerifierBuilder(roots=roots).build().verify(reply, bytes.fromhex(token.sha256))
    except (VerificationError, ValueError, x509.InvalidVersion) as error:
        # OpenSSL's account of a bad chain is the one readable part of its error stack.
        cause = re.search(r"Verify error: ?([a-z -]+)", str(error))
        detail = f" ({cause[1]})" if cause else ""
        return f"The token is not validly signed for timestamping under the given root{detail}."
    return None
