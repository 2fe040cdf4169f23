from pathlib import Path

from backstamp.cli.output import Flag, JsonFlag, emit, note, shown_progress, table
from backstamp.cli.suspect_options import DEFAULT_API, ApiOptions
from backstamp.cli.verdicts import EXIT_CODES, require_outputs
from backstamp.errors import InputError
from backstamp.text import shown_bits


def trace(
    *marks_then_suspect: str,
    owner: Path,
    out: Path | None = None,
    collector: str | None = None,
    collector_key: Path | None = None,
    journal: Path | None = None,
    architecture: str | None = None,
    trust: Flag = False,
    api: ApiOptions = DEFAULT_API,
    json: JsonFlag = False,
) -> int:
    """Name the recipient whose copy leaked: trace MARK... SUSPECT.

    Exits with the code of the strongest verdict, as `verify` does.

    Parameters
    ----------
    marks_then_suspect
        Every recipient's mark, or a folder of .mark files, and last the suspect.
    owner
        The owner's public key.
    out
        A new file for the evidence on the strongest mark.
    collector
        Who is collecting the answers. By default your user name.
    collector_key
        The collector's private key, to sign the evidence.
    journal
        Where to keep a URL's answers as they arrive. By default in your state folder.
    architecture
        For a bare checkpoint: a torchvision name such as resnet50, or timm:NAME. Costs 8 bits.
    trust
        Load model files that can run code.
    """
    from backstamp.verification import tracing

    paths = [Path(name) for name in marks_then_suspect[:-1]]
    marks = [
        file
        for path in paths
        for file in (sorted(path.glob("*.mark")) if path.is_dir() else [path])
    ]
    if not marks:
        raise InputError("Give the recipients' marks, and then the suspect.")
    require_outputs(out, None, journal)
    with shown_progress() as progress:
        found = tracing.trace(
            marks,
            marks_then_suspect[-1],
            owner=owner,
            api=api,
            architecture=architecture,
            journal=journal,
            collector=collector,
            collector_key=collector_key,
            trust=trust,
            store=lambda found: found.findings[0].save(out) if out else None,
            announce=lambda count: note(
                f"Sending {count} queries, and more if the calibration images call for it."
            ),
            progress=progress,
        )
    best = found.findings[0]
    rows = [
        (f.recipient, f.verdict, shown_bits(f.bits), f"{f.hits}/{f.trials}") for f in found.findings
    ]
    closing = (
        f"The suspect depends on the copy of: {', '.join(found.leaked)}."
        if found.leaked
        else best.reason
    )
    facts = {
        "leaked": found.leaked,
        "queries": found.queries,
        "recipients": [f.summary() for f in found.findings],
    }
    # No name is given at the top unless it is proven.
    summary = best.summary() | {"recipient": best.recipient if found.leaked else None} | facts
    emit(
        summary,
        [*table([("Recipient", "Verdict", "Bits", "Hits"), *rows]), "", closing],
        as_json=json,
    )
    return EXIT_CODES[found.verdict]
