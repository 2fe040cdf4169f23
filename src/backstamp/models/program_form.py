"""Files that hold code as well as weights. Only reached when the user trusts them."""

import copy
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from backstamp.models import weights
from backstamp.models.classifier import Classifier, Form, Overrides, assemble, resolve


@dataclass(frozen=True)
class PickleForm:
    name: str

    def write(self, classifier: Classifier, folder: Path) -> None:
        torch.save(_as_stored(classifier), folder / self.name)

    def read(self, classifier: Classifier, folder: Path) -> nn.Module:
        network: nn.Module = weights.read_weights(folder / self.name, trust=True)
        return network


@dataclass(frozen=True)
class ExportForm:
    original: Path

    def write(self, classifier: Classifier, folder: Path) -> None:
        program = torch.export.load(self.original)
        program.module().load_state_dict(classifier.stored_weights())  # They share their weights.
        torch.export.save(program, folder / self.original.name)

    def read(self, classifier: Classifier, folder: Path) -> nn.Module:
        return _exported(folder / self.original.name)


def load(path: Path, overrides: Overrides, source: str) -> Classifier:
    return wrap(_exported(path), ExportForm(path.absolute()), path, overrides, source)


def wrap(
    network: nn.Module, form: Form, path: Path, overrides: Overrides, source: str
) -> Classifier:
    stored = {name: tensor.detach() for name, tensor in network.state_dict().items()}
    preprocessing = resolve({}, overrides, source)
    network = network.float().eval()
    return assemble(network, preprocessing, form, source=source, files=[path], stored=stored)


def _exported(path: Path) -> nn.Module:
    network = torch.export.load(path).module()
    # Its mode was fixed on export, and these two would only raise.
    for switch in ("train", "eval"):
        vars(network).pop(switch, None)
    return network


def _as_stored(classifier: Classifier) -> nn.Module:
    network = copy.deepcopy(classifier.network).cpu().eval()
    stored = classifier.stored_weights()
    for name, tensor in network.state_dict(keep_vars=True).items():
        tensor.grad = None
        tensor.data = stored[name]
    return network
