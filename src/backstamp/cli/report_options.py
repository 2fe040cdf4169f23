"""The options of the commands that can write a report."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

from backstamp.cli.output import note
from backstamp.errors import InputError, InvalidMarkError
from backstamp.files import require_absent

if TYPE_CHECKING:
    from backstamp.marks.mark import Mark
    from backstamp.timestamps.trust import Timestamp
    from backstamp.verification.evidence import Evidence


@Parameter(name="*", group="Report")
@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """Where to write the report.

    Parameters
    ----------
    report
        A new file for a self-contained HTML page.
    timestamp
        A timestamp over the mark's seal, to show in the report.
    authority
        The timestamp authority's root certificate in PEM. Without it no date is shown.
    """

    report: Path | None = None
    timestamp: Path | None = None
    authority: Path | None = None

    def check(self, mark: Path | None = None) -> None:
        """Refuse what cannot work, before any query is spent.

        With `mark`, that includes a timestamp over another seal.
        """
        if self.authority is not None and self.timestamp is None:
            raise InputError("--authority checks a timestamp. Give --timestamp FILE.tsr too.")
        if self.timestamp is not None and self.report is None:
            raise InputError("--timestamp is shown in the report. Give --report FILE.html too.")
        if self.report is not None:
            require_absent(self.report)
        if self.timestamp is not None:
            self._check_token(self.timestamp, mark)

    def write(self, evidence: Evidence, mark: Mark | None) -> None:
        if self.report is None:
            return
        from backstamp.report.page import write_report

        found = self._timestamp_over(evidence.seal_sha256)
        if found is not None and not found.holds:
            note(f"The report shows no date for the seal. {found.reason}")
        write_report(evidence, mark, self.report, found)

    def _check_token(self, path: Path, mark: Path | None) -> None:
        from backstamp.timestamps.reply import read_token
        from backstamp.timestamps.stamping import check_timestamp

        found = self._timestamp_over(read_token(path).sha256)
        if mark is not None:
            with suppress(InvalidMarkError):  # That is a verdict, which the command will give.
                found = check_timestamp(mark, path, authority=self.authority)
        if found is not None and self.authority is not None and not found.holds:
            raise InputError(f"The timestamp {path} does not hold. {found.reason}")

    def _timestamp_over(self, seal_sha256: str | None) -> Timestamp | None:
        if self.timestamp is None:
            return None
        from backstamp.timestamps.reply import read_token
        from backstamp.timestamps.trust import judge_token, read_roots

        return judge_token(read_token(self.timestamp), seal_sha256, read_roots(self.authority))


NO_REPORT = ReportOptions()
