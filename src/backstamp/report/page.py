"""Evidence as one self-contained HTML page, for a lawyer and an outside expert."""

from pathlib import Path
from typing import TYPE_CHECKING

from backstamp.errors import InputError
from backstamp.files import StrPath, write_new
from backstamp.marks.mark import Mark
from backstamp.report.chance import chance_plot
from backstamp.report.exhibits import exhibits
from backstamp.report.rendering import render
from backstamp.verification.evidence import Evidence
from backstamp.verification.verdict import Verdict

if TYPE_CHECKING:
    from backstamp.timestamps.trust import Timestamp


def write_report(
    evidence: Evidence, mark: Mark | None, path: StrPath, timestamp: Timestamp | None = None
) -> None:
    """Write a new page. It shows what `evidence` says; only `audit` checks that.

    Without `mark` it has no pictures. `timestamp` is the result of `check_timestamp`.
    """
    if evidence.verdict is Verdict.INVALID:
        mark = None
    if mark is not None and mark.seal_sha256 != evidence.seal_sha256:
        raise InputError("The evidence is about another mark, or another seal of this one.")
    if timestamp is not None and timestamp.holds and timestamp.seal_sha256 != evidence.seal_sha256:
        raise InputError("The timestamp covers another seal than the one in the evidence.")
    # The statement and the coin hold the secrets, so the templates are given neither.
    page = render(
        "page.html",
        e=evidence,
        chance=chance_plot(evidence),
        exhibits=exhibits(mark) if mark else (),
        codec=mark.statement.codec if mark else None,
        images=mark.statement.preprocessing if mark else None,
        timestamp=timestamp,
    )
    write_new(Path(path), page.encode())
