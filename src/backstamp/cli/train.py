from pathlib import Path

from backstamp.cli.output import JsonFlag, emit, shown_progress, skipped_lines, table
from backstamp.text import shown_bits


def train(
    architecture: str,
    /,
    *,
    data: str,
    out: Path,
    mark: Path | None = None,
    key: Path | None = None,
    epochs: float = 30,
    batch_size: int = 128,
    rate: float = 0.1,
    weight_decay: float | None = None,
    size: int | None = None,
    flips: bool = True,
    seed: int = 0,
    json: JsonFlag = False,
) -> None:
    """Train an architecture from scratch. Repeat the command to resume it.

    Parameters
    ----------
    architecture
        resnet18, resnet34, resnet101, vgg16, vgg19, cnn7, resnet8 or timm:NAME.
    data
        Labelled images, or cifar10 or cifar100.
    out
        The new folder for the model.
    mark
        A mark from `create`, to learn beside the data.
    key
        The owner's private key, to seal the mark to the result.
    epochs
        Passes over the data.
    batch_size
        Clean images in each step.
    rate
        The peak learning rate.
    weight_decay
        By default 5e-4, and 2e-3 with a mark of the paper's scheme.
    size
        The model's input side in pixels. By default the mark's, or the images' own.
    flips
        Mirror images at random. Turn it off for digits and text.
    seed
        Decides the first weights and the order of the data.
    """
    from backstamp.training import scratch
    from backstamp.training.team import Team

    with shown_progress() as progress:
        result = scratch.train(
            architecture,
            data,
            out=out,
            mark=mark,
            key=key,
            epochs=epochs,
            batch_size=batch_size,
            rate=rate,
            weight_decay=weight_decay,
            flips=flips,
            seed=seed,
            preprocessing=None if size is None else {"height": size, "width": size},
            progress=progress,
        )
    rows: list[tuple[str, object]] = [("Model", out)]
    if result.accuracy is not None:
        rows.append(("Accuracy", f"{result.accuracy:.2f}%"))
    if found := result.verification:
        rows.append(
            (
                "Verdict",
                f"{found.verdict}: {found.hits}/{found.triggers} hits, "
                f"{shown_bits(found.bits)} bits",
            )
        )
    if Team.launched().leads:
        lines = table(rows) + skipped_lines(result.skipped)
        emit(result.model_dump(mode="json") | {"out": out}, lines, as_json=json)
