"""A single file: a state dict with the wrappers that training scripts put around it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError
from backstamp.models import program_form, weights
from backstamp.models.classifier import Classifier, Overrides, assemble, resolve
from backstamp.models.recognition import match
from backstamp.models.weights import State

_WRAPPER_KEYS = ("state_dict", "model_state_dict", "model", "model_state", "net", "weights")
_LOSS_PREFIXES = ("criterion.", "loss.", "loss_fn.")


@dataclass(frozen=True)
class CheckpointForm:
    """`rest` is what surrounded the weights, and `loss` the class weights that lay among them."""

    name: str
    key: str | None
    prefix: str
    rest: Mapping[str, Any]
    loss: State

    def write(self, classifier: Classifier, folder: Path) -> None:
        state = {self.prefix + name: value for name, value in classifier.stored_weights().items()}
        state |= self.loss
        content = {**self.rest, self.key: state} if self.key else state
        weights.write_weights(folder / self.name, content)

    def read(self, classifier: Classifier, folder: Path) -> nn.Module:
        _, state = _unwrapped(weights.read_weights(folder / self.name), folder / self.name)
        return weights.fill(classifier.copy().network.cpu(), state, folder)


def load(
    path: Path, architecture: str | None, overrides: Overrides, source: str, trust: bool
) -> Classifier:
    if kind := weights.program_kind(path):
        if kind == "TorchScript":
            raise InputError(
                f"{path} is a TorchScript file, which PyTorch no longer loads. Use the model's "
                "weights, or a torch.export or ONNX file of it."
            )
        if not trust:
            raise weights.untrusted(path, f"a {kind} file")
        return program_form.load(path, overrides, source)
    content = weights.read_weights(path, trust)
    if isinstance(content, nn.Module):
        return program_form.wrap(
            content, program_form.PickleForm(path.name), path, overrides, source
        )
    form, state = _unwrapped(content, path)
    given = dict(
        overrides.model_dump() if isinstance(overrides, Preprocessing) else overrides or {}
    )
    size: dict[str, int] = {side: given[side] for side in ("height", "width") if side in given}
    found = match(state, architecture, source, size)
    preprocessing = resolve(found.input_fields, overrides, source)
    network = weights.fill(found.build(), state, source)
    return assemble(network, preprocessing, form, source=source, files=[path], stored=state)


def _unwrapped(content: Any, path: Path) -> tuple[CheckpointForm, State]:
    key, rest = None, {}
    if isinstance(content, Mapping) and not _is_state(content):
        held = [name for name, value in content.items() if _is_state(value)]
        usual = [name for name in _WRAPPER_KEYS if name in held]
        if usual or len(held) == 1:
            key = (usual or held)[0]
            rest = {name: _pathless(value) for name, value in content.items() if _is_plain(value)}
            content = content[key]
    if not _is_state(content):
        raise InputError(
            f"{path} holds no state dict, either by itself or under {', '.join(_WRAPPER_KEYS)}."
        )
    loss = {name: value for name, value in content.items() if name.startswith(_LOSS_PREFIXES)}
    names = [name for name in content if name not in loss]
    # Every network has several top-level layers, so a start that all names share is a wrapper's.
    shared = os.path.commonprefix(names)  # noqa: RUF071 - these are not paths
    prefix = shared[: shared.rfind(".") + 1]
    state = {name.removeprefix(prefix): content[name] for name in names}
    return CheckpointForm(path.name, key, prefix, rest, loss), state


def _is_state(value: Any) -> bool:
    return (
        isinstance(value, Mapping)
        and bool(value)
        and all(isinstance(key, str) and isinstance(item, Tensor) for key, item in value.items())
    )


def _is_plain(value: Any) -> bool:
    """Entries with tensors stay behind: an optimiser's or an average's would be the old model's."""
    if isinstance(value, Mapping):
        return all(map(_is_plain, [*value, *value.values()]))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _pathless(value: Any) -> Any:
    """A plain value with every text that could be a path emptied."""
    if isinstance(value, Mapping):
        return {_pathless(key): _pathless(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(_pathless, value))
    return "" if isinstance(value, str) and {"/", "\\"} & set(value) else value
