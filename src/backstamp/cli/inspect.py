from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backstamp.cli.model_options import NO_OPTIONS, ModelOptions
from backstamp.cli.output import JsonFlag, emit, table
from backstamp.text import listed

if TYPE_CHECKING:
    from backstamp.marks.commitment import Commitment

Description = tuple[Mapping[str, object], list[str]]
_WEIGHTS = (".safetensors", ".pt", ".pth", ".ckpt", ".pt2")
_MODEL_FILES = ("config.json", "pytorch_model.bin", *(f"*{suffix}" for suffix in _WEIGHTS))


def inspect(path: str, /, *, options: ModelOptions = NO_OPTIONS, json: JsonFlag = False) -> None:
    """Describe a mark, a data set or a model. Shows neither a mark's salt nor its labels.

    Parameters
    ----------
    path
        A mark, a data set, a model or an ONNX file.
    """
    from backstamp.marks.archive import looks_like_mark, open_archive
    from backstamp.marks.commitment import Commitment

    file = Path(path)
    if file.is_file() and looks_like_mark(file):
        with open_archive(file) as archive:
            description = describe_mark(Commitment.read(archive, None))
    elif file.suffix.lower() == ".onnx":
        description = _describe_onnx(path)
    elif _is_model(file):
        description = _describe_model(path, options)
    else:
        description = _describe_data(path)
    emit(*description, as_json=json)


def describe_mark(mark: Commitment) -> Description:
    statement = mark.statement
    return _described(
        kind="mark",
        format=statement.format,
        scheme=statement.scheme,
        message=statement.message,
        recipient=statement.recipient,
        owner=statement.owner,
        triggers=len(statement.carriers),
        k=statement.k,
        calibration_images=len(statement.calibration),
        classes=statement.classes,
        codec=statement.codec,
        preprocessing=statement.preprocessing.model_dump(),
        sealed=mark.seal.weights_sha256 is not None,
        statement_sha256=mark.statement_sha256,
        weights_sha256=mark.seal.weights_sha256,
    )


def _is_model(path: Path) -> bool:
    if path.is_dir():
        return any(any(path.glob(pattern)) for pattern in _MODEL_FILES)
    is_hub_name = not path.exists() and len(path.parts) == 2 and not path.parent.exists()
    return is_hub_name or path.suffix.lower() in _WEIGHTS or path.name in _MODEL_FILES


def _describe_model(source: str, options: ModelOptions) -> Description:
    classifier = options.load(source)
    return _described(
        kind="model",
        network=type(classifier.network).__name__,
        parameters=sum(weight.numel() for weight in classifier.network.parameters()),
        class_count=classifier.class_count,
        classes=classifier.classes,
        preprocessing=classifier.preprocessing.model_dump(),
        weights_sha256=classifier.weights_sha256(),
    )


def _describe_onnx(source: str) -> Description:
    from backstamp.suspects.opening import open_suspect

    suspect = open_suspect(source)
    return _described(kind="onnx", classes=suspect.classes, files=suspect.identity.file_hashes)


def _describe_data(source: str) -> Description:
    from backstamp.data.opening import open_dataset

    dataset = open_dataset(source)
    held_out = 0 if dataset.held_out is None else len(dataset.held_out)
    return _described(
        kind="data",
        classes=dataset.classes,
        images=len(dataset.train) + held_out,
        train_images=len(dataset.train),
        held_out_images=held_out,
        labelled=dataset.labelled,
        depth=dataset.depth,
    )


def _described(**facts: Any) -> Description:
    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {item}" for name, item in value.items())
        return listed(value) if isinstance(value, tuple) else str(value)

    rows = [
        (name.replace("_", " ").capitalize(), shown(v))
        for name, v in facts.items()
        if v is not None
    ]
    return facts, table(rows)
