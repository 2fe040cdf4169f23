"""A trained model with everything needed to query it and to write it back as it came."""

import copy
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import ValidationError
from torch import Tensor, nn

from backstamp.data.fitting import Pixels, normalise
from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError
from backstamp.files import StrPath
from backstamp.models.isolation import quiet, refusing, seeded
from backstamp.models.logits import Head, Logits, evaluating
from backstamp.models.names import Names, distinct

Overrides = Preprocessing | Mapping[str, Any] | None
"""A whole preprocessing, or the fields to change in the one that the model's files give."""

_PIXELS_PER_BATCH = {"cpu": 1 << 18, "cuda": 1 << 22}


class Form(Protocol):
    """One way of keeping a model on disk. Holds what is not in the network, and never changes."""

    def write(self, classifier: Classifier, folder: Path) -> None: ...

    def read(self, classifier: Classifier, folder: Path) -> nn.Module:
        """A new network, from what `write` left in `folder`."""


@dataclass(eq=False)
class Classifier:
    module: Logits = field(repr=False)
    preprocessing: Preprocessing
    classes: Names | None
    source: str
    files: tuple[Path, ...]
    form: Form = field(repr=False)
    stored_dtypes: Mapping[str, torch.dtype] = field(repr=False)

    @property
    def network(self) -> nn.Module:
        return self.module.network

    @property
    def class_count(self) -> int:
        return self.module.class_count

    @property
    def head(self) -> Head:
        """The last linear or 1x1 convolution layer to run."""
        if not self.module.head_names:
            raise InputError(f"{self.source} does not end in a linear or 1x1 convolution layer.")
        return cast(Head, self.network.get_submodule(self.module.head_names[-1]))

    def logits(
        self, images: Pixels, preprocessing: Preprocessing | None = None
    ) -> NDArray[np.float32]:
        """Logits [N, class_count] for fitted NHWC images."""
        with evaluating(self.module):
            rows = [self.module(batch).cpu() for batch in self._batches(images, preprocessing)]
        return _joined(rows, self.class_count)

    def features(
        self, images: Pixels, preprocessing: Preprocessing | None = None
    ) -> NDArray[np.float32]:
        """The head's input [N, width], averaged over positions where it has them."""
        rows, head = [], self.head
        width = head.weight.shape[1]

        def keep(_head: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            values = inputs[0].movedim(1, -1) if isinstance(head, nn.Conv2d) else inputs[0]
            rows.append(values.reshape(len(values), -1, width).mean(1).cpu())

        with evaluating(self.module), head.register_forward_pre_hook(keep):
            for batch in self._batches(images, preprocessing):
                self.module(batch)
        return _joined(rows, width)

    def copy(self) -> Classifier:
        """An independent float32 copy, on the same device."""
        return replace(self, module=copy.deepcopy(self.module).float())

    def stored_weights(self) -> dict[str, Tensor]:
        """The network's state dict as it is saved: on the CPU, in the types that went in."""
        return {
            name: tensor.to("cpu", self.stored_dtypes.get(name, tensor.dtype)).contiguous()
            for name, tensor in self.network.state_dict().items()
        }

    def weights_sha256(self) -> str:
        """The hash that a seal signs, as docs/models.md specifies it."""
        digest = hashlib.sha256()
        for name, tensor in sorted(self.stored_weights().items()):
            header = [name, str(tensor.dtype).removeprefix("torch."), list(tensor.shape)]
            digest.update(json.dumps(header, separators=(",", ":")).encode() + b"\n")
            digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def save(self, folder: StrPath) -> None:
        """Write the model into an existing empty folder, in the form that it came in."""
        folder = Path(folder)
        if not folder.is_dir() or any(folder.iterdir()):
            raise InputError(f"{folder} must be an empty folder: nothing is ever overwritten.")
        with quiet(), seeded(0):
            self.form.write(self, folder)

    def reload(self, folder: StrPath) -> Classifier:
        """The model that `save` wrote, on the CPU, with this one's preprocessing and classes."""
        folder = Path(folder)
        with quiet(), seeded(0), refusing(f"The model in {folder} cannot be read back"):
            network = self.form.read(self, folder).float().eval()
        module = Logits(network, self.preprocessing)
        files = tuple(sorted(path for path in folder.iterdir() if path.is_file()))
        return replace(self, module=module, source=str(folder), files=files)

    def _batches(self, images: Pixels, preprocessing: Preprocessing | None) -> Iterator[Tensor]:
        preprocessing, device = preprocessing or self.preprocessing, self.module.device
        if images.shape[1:] != preprocessing.shape:
            raise InputError(
                f"Images of shape {images.shape} are not fitted: "
                f"the model takes a stack of {preprocessing.shape} images."
            )
        budget = _PIXELS_PER_BATCH.get(device.type, 1 << 20)
        step = max(1, budget // (preprocessing.height * preprocessing.width))
        for start in range(0, len(images), step):
            floats = normalise(images[start : start + step], preprocessing)
            yield torch.from_numpy(np.ascontiguousarray(floats)).to(device).permute(0, 3, 1, 2)


def assemble(
    network: nn.Module,
    preprocessing: Preprocessing,
    form: Form,
    *,
    source: str,
    classes: Names | None = None,
    files: Sequence[Path] = (),
    stored: Mapping[str, Tensor] | None = None,
) -> Classifier:
    """A classifier around `network`, whose weights came as `stored` or else as they now are."""
    stored = network.state_dict() if stored is None else stored
    dtypes = {name: tensor.dtype for name, tensor in stored.items()}
    module = Logits(network, preprocessing)
    # The one name of a one-logit model says nothing of the other class.
    classes = classes if classes and len(classes) == module.class_count else None
    return Classifier(module, preprocessing, classes, source, tuple(files), form, dtypes)


def named(classifier: Classifier, classes: Sequence[str]) -> Classifier:
    if isinstance(classes, str) or len(classes) != classifier.class_count:
        raise InputError(
            f"{classifier.source} has {classifier.class_count} classes, and needs a list of as "
            f"many names, in the order of its outputs. {len(classes)} were given."
        )
    return replace(classifier, classes=distinct([str(name) for name in classes]))


def resolve(own: Mapping[str, Any], overrides: Overrides, source: str) -> Preprocessing:
    """The preprocessing from the fields that a model's files give and those that the user does."""
    if isinstance(overrides, Preprocessing):
        return overrides
    fields = {**own, **(overrides or {})}
    if not {"height", "width", "mean", "std"} <= fields.keys():
        raise InputError(
            f"{source} does not say what input it takes. "
            "Give --size, --mean and --std, or `preprocessing` in Python."
        )
    try:
        return Preprocessing(**fields)
    except ValidationError as error:
        faults = "; ".join(
            " ".join([*map(str, fault["loc"][:1]), fault["msg"]]) for fault in error.errors()
        )
        raise InputError(f"The preprocessing of {source} cannot be used: {faults}.") from error


def _joined(rows: list[Tensor], width: int) -> NDArray[np.float32]:
    return torch.cat(rows).float().numpy() if rows else np.empty((0, width), np.float32)
