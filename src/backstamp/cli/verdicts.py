"""How every command shows and stores a verdict."""

from pathlib import Path
from typing import TYPE_CHECKING

from backstamp.cli.output import table
from backstamp.errors import InputError
from backstamp.files import require_absent
from backstamp.text import shown_bits

if TYPE_CHECKING:
    from backstamp.verification.evidence import Evidence
    from backstamp.verification.verdict import Result

EXIT_CODES = {
    "proven": 0,
    "not detected": 1,
    "inconclusive": 3,
    "detected": 4,
    "consistent": 4,
    "invalid": 5,
}


def require_outputs(out: Path | None, report: Path | None, journal: Path | None) -> None:
    """Refuse what could not be written, before any query is spent."""
    if out is not None:
        require_absent(out)
    files = [path.resolve() for path in (out, report, journal) if path is not None]
    if len(set(files)) < len(files):
        raise InputError("The evidence, the report and the journal must be different files.")


def evidence_lines(evidence: Evidence) -> list[str]:
    """The verdict, and a warning for any answers that this run did not get from the suspect."""
    lines, suspect = verdict_lines(evidence), evidence.suspect
    if suspect is not None and suspect.identity.kind == "recorded":
        lines.append("The answers come from a file, and rest on whoever filled it in.")
    if evidence.resumed_answers:
        lines.append(f"{evidence.resumed_answers} answers come from an earlier run's journal.")
    return lines


def verdict_lines(result: Result) -> list[str]:
    rows: list[tuple[str, object]] = [("Verdict", result.verdict)]
    if result.view is not None and result.scheme == "sealed":
        tests = f"answers {shown_bits(result.label_bits)}"
        if result.score_bits is not None:
            tests += f", scores {shown_bits(result.score_bits)}"
        rows += [
            ("Bits", f"{shown_bits(result.bits)} ({tests}; charged {result.charged_bits:.1f})"),
            ("Hits", f"{result.hits} in {result.trials} trials; chance gives 1 in {result.k}"),
        ]
    if result.view is not None and result.scheme == "paper":
        rows.append(("Trigger accuracy", f"{result.trigger_accuracy:.1%}"))
        rows += [
            ("  of a baseline", f"{share:.1%}") for share in result.baseline_trigger_accuracies
        ]
    if result.view is not None:
        how = f"view {result.view}, {result.class_mapping} class mapping"
        rows.append(("Calibration", f"{result.calibration_agreement:.0%} right ({how})"))
    if result.message is not None:
        shares = f"extraction {result.extraction_accuracy:.0%}, "
        shares += f"restoration {result.restoration_accuracy:.0%}"
        rows += [("Triggers", f"{result.triggers}; {shares}"), ("Message", result.message)]
    if result.recipient is not None:
        rows.append(("Recipient", result.recipient))
    return [*table(rows), "", result.reason]
