"""The options of every command that loads a model."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from backstamp.errors import InputError

if TYPE_CHECKING:
    from backstamp.models.classifier import Classifier


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """How to read a model whose own files do not say everything.

    Parameters
    ----------
    architecture
        For a bare checkpoint: a torchvision name such as resnet50, or timm:NAME.
    trust
        Load files that can run code: full pickles, torch.export, remote code.
    size
        The input size in pixels, as 224 or HEIGHTxWIDTH.
    mean
        What is subtracted from pixels in 0..1: one value, or three with commas.
    std
        What they are then divided by: one value, or three with commas.
    channels
        1 for a model that takes grey images, 3 for colour.
    classes
        Class names in output order: with commas, or a file with one a line or a JSON list.
    value_range
        The pixel values that map to 0 and 1, such as 0,4095 for 12-bit images.
    """

    architecture: str | None = None
    trust: Annotated[bool, Parameter(negative="")] = False
    size: str | None = None
    mean: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    std: str | None = None
    channels: int | None = None
    classes: str | None = None
    value_range: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None

    def load(self, source: str | Path) -> Classifier:
        overrides, classes = self.overrides(), self.class_names()
        from backstamp.models.loading import load_classifier

        return load_classifier(
            source,
            architecture=self.architecture,
            preprocessing=overrides,
            classes=classes,
            trust=self.trust,
        )

    def overrides(self) -> dict[str, Any]:
        """The fields of a `Preprocessing` that were given."""
        fields: dict[str, Any] = {}
        if self.size is not None:
            sides = _numbers(
                "--size", self.size.lower().replace("x", ","), (1, 2), "224 or 224x160"
            )
            fields |= {"height": sides[0], "width": sides[-1]}
        for name, text in (("mean", self.mean), ("std", self.std)):
            if text is not None:
                fields[name] = _numbers(f"--{name}", text, (1, 3), "0.5 or 0.5,0.4,0.3")
        if self.channels is not None:
            fields["channels"] = self.channels
        if self.value_range is not None:
            low, high = _numbers("--value-range", self.value_range, (2,), "0,4095")
            depth = "int16" if low < 0 else "uint16" if high > 255 else "uint8"
            fields |= {"value_range": (low, high), "depth": depth}
        return fields

    def class_names(self) -> list[str] | None:
        if self.classes is None:
            return None
        if "," in self.classes and not _is_file(self.classes):
            return [name.strip() for name in self.classes.split(",")]
        path = Path(self.classes)
        try:
            text = path.read_text("utf-8-sig")
            if path.suffix.lower() != ".json":
                return [line.strip() for line in text.splitlines() if line.strip()]
            names = json.loads(text)
        except ValueError as error:
            raise InputError(f"{path} must be UTF-8 text or JSON: {error}") from error
        if not isinstance(names, list) or not all(isinstance(name, str | int) for name in names):
            raise InputError(f"{path} must hold a JSON list of class names, in output order.")
        return [str(name) for name in names]


def _is_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 - Path raises on a list too long for a file name


def _numbers(option: str, text: str, counts: tuple[int, ...], example: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.strip("()[]").replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) not in counts or not all(map(math.isfinite, numbers)):
        raise InputError(f"{option} takes a value such as {example}, not {text}.")
    return numbers


NO_OPTIONS = ModelOptions()
"""The default of a command's `options: ModelOptions` parameter."""
