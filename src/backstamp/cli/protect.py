from pathlib import Path
from typing import TYPE_CHECKING

from backstamp.cli.model_options import NO_OPTIONS, ModelOptions
from backstamp.cli.output import JsonFlag, Text, emit, shown_progress, skipped_lines, table
from backstamp.text import listed, shown_bits

if TYPE_CHECKING:
    from backstamp.training.delivery import Protection


def protect(
    model: str,
    /,
    *,
    data: str,
    key: Path,
    message: Text,
    mark: Path,
    out: Path,
    recipient: str | None = None,
    carriers: str | None = None,
    triggers: int | None = None,
    strength: float = 1.0,
    budget: float = 1.0,
    options: ModelOptions = NO_OPTIONS,
    json: JsonFlag = False,
) -> None:
    """Mark a trained model and check the result. Repeat the command to resume it.

    Parameters
    ----------
    model
        A timm or transformers folder or hub name, or a checkpoint.
    data
        Images like those that the model was trained on, with or without labels.
    key
        The owner's private key.
    message
        The text to hide in every trigger, such as a copyright line.
    mark
        The new file for the mark. Keep it secret.
    out
        The new folder for the marked model.
    recipient
        The customer whom this copy is for, so that `trace` can name it.
    carriers
        Other images to make the mark from, where DATA is confidential.
    triggers
        How many triggers to make. By default it follows from the data.
    strength
        From 0.25 to 8. More survives more, and costs more accuracy and time.
    budget
        The points of accuracy that marking may cost.
    """
    from backstamp.marks.keys import load_private_key

    private_key = load_private_key(key)  # Before the slow imports, so that a typo shows at once.
    from backstamp.training import protecting
    from backstamp.training.team import Team

    with shown_progress() as progress:
        result = protecting.protect(
            options.load(model),
            data,
            key=private_key,
            message=message,
            mark=mark,
            out=out,
            recipient=recipient,
            carriers=carriers,
            triggers=triggers,
            strength=strength,
            budget=budget,
            progress=progress,
        )
    if Team.launched().leads:
        paths = [("Marked model", out), ("Mark", f"{mark} (keep it secret, and back it up)")]
        lines = table([*protection_rows(result), *paths]) + skipped_lines(result.skipped)
        emit(result.model_dump(mode="json") | {"mark": mark, "out": out}, lines, as_json=json)


def protection_rows(result: Protection) -> list[tuple[str, object]]:
    where = "held-out images" if result.has_own_held_out else "images set aside from the data"
    if result.accuracy_before is None:
        change = f"{result.agreement:.2f}% agreement with the original"
    else:
        change = f"{result.accuracy_before:.2f}% before, {result.accuracy_after:.2f}% after"
    return [
        (
            "Verdict",
            f"{result.verdict}, {shown_bits(result.bits)} bits, {result.hits}/{result.trials} hits",
        ),
        ("Original", f"{shown_bits(result.original_bits)} bits"),
        ("Accuracy", f"{change}, on {result.held_out_images} {where}"),
        ("Cost", f"{result.accuracy_cost:.2f} ± {result.accuracy_noise:.2f} points"),
        (
            "Triggers",
            f"{result.triggers}, with {result.k} candidates, at {result.psnr:.1f} dB",
        ),
        ("Classes", listed(result.classes)),
    ]
