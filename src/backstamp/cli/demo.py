from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from backstamp.cli.output import JsonFlag, emit, shown_progress, table
from backstamp.cli.protect import protection_rows
from backstamp.errors import ProtectionError
from backstamp.text import shown_bits


def demo(*, out: Path | None = None, json: JsonFlag = False) -> None:
    """Train a small model on handwritten digits, mark it, and verify it and the original.

    Parameters
    ----------
    out
        A new folder in which to keep the data, key, models, mark, evidence and report.
    """
    from backstamp.experiments.demo import run_demo
    from backstamp.report.page import write_report

    with nullcontext(out) if out else TemporaryDirectory() as folder, shown_progress() as progress:
        result = run_demo(Path(folder), progress)
        write_report(result.marked, result.mark, Path(folder) / "report.html")
    suspects = {"marked": result.marked, "original": result.original}
    rows = [
        (f"The {name} model", e.verdict, shown_bits(e.bits), f"{e.hits}/{e.trials}")
        for name, e in suspects.items()
    ]
    lines = [
        *table(protection_rows(result.protection)),
        "",
        *table([("Suspect", "Verdict", "Bits", "Hits"), *rows]),
    ]
    lines += ["", f"Everything is in {out}. Open report.html there."] if out else []
    facts = {name: evidence.summary() for name, evidence in suspects.items()}
    emit({"protection": result.protection.model_dump(mode="json"), **facts}, lines, as_json=json)
    if (result.marked.verdict, result.original.verdict) != ("proven", "not detected"):
        raise ProtectionError("The demo did not end with the verdicts that it should.")
