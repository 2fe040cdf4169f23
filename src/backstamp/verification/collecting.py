"""Who collects a suspect's answers and how, and the evidence that says so."""

import getpass
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from backstamp.errors import InputError
from backstamp.marks.keys import PrivateKey, load_private_key
from backstamp.marks.mark import Mark
from backstamp.marks.records import storable
from backstamp.suspects.settings import ApiSettings
from backstamp.verification.evidence import FORMAT, Evidence, Settings, Transcript
from backstamp.verification.journal import Journal
from backstamp.verification.verdict import Result
from backstamp.version import __version__

# Not the token's variable or header: a user may have put the token itself there.
_PACING = ("concurrency", "rate_limit", "timeout", "retries", "max_wait", "batch_size")


@dataclass(frozen=True)
class Collector:
    name: str
    key: Ed25519PrivateKey | None

    @classmethod
    def of(cls, name: str | None, key: PrivateKey | None) -> Self:
        return cls(storable(name or _user()), None if key is None else load_private_key(key))

    def evidence(
        self,
        result: Result,
        transcripts: Sequence[Transcript],
        *,
        mark: Mark | None,
        owner: str,
        settings: Settings,
        journal: Journal,
    ) -> Evidence:
        queries = transcripts[0].queries if transcripts else ()
        return Evidence(
            **dict(result),
            format=FORMAT,
            tool_version=__version__,
            collector=self.name,
            started=journal.started,
            finished=max(datetime.now(UTC), journal.started),  # A clock may be set back.
            owner=owner,
            statement_sha256=mark.statement_sha256 if mark else None,
            seal_sha256=mark.seal_sha256 if mark else None,
            weights_sha256=mark.seal.weights_sha256 if mark else None,
            settings=settings,
            resumed_answers=sum((q.view, q.image_sha256) in journal.resumed for q in queries),
            suspect=transcripts[0] if transcripts else None,
            baselines=tuple(transcripts[1:]),
        ).closed(self.key)


def url_of(suspect: object) -> str | None:
    is_url = isinstance(suspect, str) and suspect.strip().lower().startswith(("http:", "https:"))
    return str(suspect).strip() if is_url else None


def pacing(suspect: object, api: ApiSettings) -> dict[str, str]:
    """The API settings in force that the suspect's identity does not already list."""
    return {name: str(getattr(api, name)) for name in _PACING} if url_of(suspect) else {}


def with_architecture(suspect: object, architecture: str | None, *, trust: bool) -> object:
    """A bare checkpoint is loaded here, since only the user knows its architecture."""
    if architecture is None:
        return suspect
    if url_of(suspect) or not isinstance(suspect, str | os.PathLike):
        raise InputError("An architecture is for a checkpoint file, which this suspect is not.")
    from backstamp.models.loading import load_classifier

    return load_classifier(suspect, architecture=architecture, trust=trust)


def _user() -> str:
    try:
        return getpass.getuser()
    except OSError:  # A container may run as a user with no name.
        return "unknown"
