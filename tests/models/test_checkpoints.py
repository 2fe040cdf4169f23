import argparse
import zipfile

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn
from torchvision import models

from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError
from backstamp.models.loading import load_classifier
from backstamp.models.networks import NETWORKS
from backstamp.models.recognition import match

SMALL = {"height": 32, "width": 32}
INPUT = Preprocessing(height=8, width=8)


@pytest.fixture(scope="module")
def network():
    return models.squeezenet1_1(num_classes=3).eval()


def test_safetensors_are_recognised(tmp_path, network, round_trip, images_for):
    save_file(network.state_dict(), tmp_path / "best.safetensors")
    classifier = load_classifier(tmp_path / "best.safetensors", preprocessing=SMALL)
    assert classifier.preprocessing.mean == (0.485, 0.456, 0.406)
    images = images_for(classifier)
    live = load_classifier(network, preprocessing=classifier.preprocessing)
    np.testing.assert_array_equal(classifier.logits(images), live.logits(images))
    assert classifier.features(images).shape == (3, 512)
    round_trip(classifier, preprocessing=SMALL)


def test_wrappers_are_kept_without_old_weights_or_paths(tmp_path, network, round_trip):
    state = {f"module.{name}": value.half() for name, value in network.state_dict().items()}
    state["criterion.weight"] = torch.ones(3)
    notes = {"epoch": 7, "settings": {"data": str(tmp_path)}, "args": argparse.Namespace(rate=1)}
    torch.save({"ema": state, "state_dict": state, **notes}, tmp_path / "last.pth")
    options = {"architecture": "squeezenet1_1", "preprocessing": SMALL}
    saved = torch.load(round_trip(load_classifier(tmp_path, **options), **options) / "last.pth")
    assert saved.keys() == {"epoch", "settings", "state_dict"}
    assert {name: value.dtype for name, value in saved["state_dict"].items()} == {
        name: value.dtype for name, value in state.items()
    }


def test_the_usual_changes_to_a_stock_network_are_recognised():
    with torch.device("meta"):
        network = models.resnet34()
        network.conv1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
        network.fc = nn.Sequential(nn.Dropout(), nn.Linear(512, 5))
        cifar_form = NETWORKS["resnet18"](3, 10)
    found = match(network.state_dict(), None, "file", {})
    assert (found.name, found.input_fields["channels"]) == ("resnet34", 1)
    assert "mean" not in match(cifar_form.state_dict(), "resnet18", "file", {}).input_fields


def test_a_timm_checkpoint_at_its_own_size(tmp_path, round_trip):
    network = timm.create_model("test_vit", img_size=32, num_classes=4)
    torch.save(network.state_dict(), tmp_path / "vit.pt")
    with pytest.raises(InputError, match="--architecture"):
        load_classifier(tmp_path)
    options = {"architecture": "timm:test_vit", "preprocessing": SMALL}
    round_trip(load_classifier(tmp_path, **options), **options)


@pytest.mark.parametrize(
    ("architecture", "message"),
    [("squeezenet1_1", "2 missing"), ("resnet18", "do not fit"), ("resnet17", "no architecture")],
)
def test_missing_weights_are_never_left_random(tmp_path, network, architecture, message):
    torch.save(dict(list(network.state_dict().items())[:-2]), tmp_path / "body.pt")
    with pytest.raises(InputError, match=message):
        load_classifier(tmp_path / "body.pt", architecture=architecture)


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "damaged"), (b"<html>", "damaged"), (b"version https://git-lfs.github", "lfs pull")],
)
def test_broken_files_are_named(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        load_classifier(tmp_path / name)


@pytest.mark.parametrize("trust", [False, True])
def test_torchscript_is_refused_by_name(tmp_path, trust):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/constants.pkl", b"")
    with pytest.raises(InputError, match=r"TorchScript.*no longer loads"):
        load_classifier(tmp_path / "model.pt", trust=trust)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["pickle", "torch.export"])
def test_files_with_code_need_trust(tmp_path, kind, images_for):
    network = nn.Sequential(nn.Flatten(), nn.Linear(192, 3)).eval()
    path = tmp_path / ("model.pt2" if kind == "torch.export" else "model.pt")
    if kind == "pickle":
        torch.save(network, path)
    else:
        batch = ({0: torch.export.Dim("batch")},)
        program = torch.export.export(network, (torch.zeros(2, 3, 8, 8),), dynamic_shapes=batch)
        torch.export.save(program, path)
    with pytest.raises(InputError, match=f"{kind}.*--trust"):
        load_classifier(path, preprocessing=INPUT)
    classifier = load_classifier(path, preprocessing=INPUT, trust=True).copy()
    with torch.no_grad():
        dict(classifier.network.named_parameters())["1.bias"].add_(1)
    assert all(weight.is_leaf and weight.requires_grad for weight in classifier.module.parameters())
    (tmp_path / "out").mkdir()
    classifier.save(tmp_path / "out")
    saved, images = classifier.reload(tmp_path / "out"), images_for(classifier)
    expected = load_classifier(network, preprocessing=INPUT).logits(images) + 1
    np.testing.assert_allclose(saved.logits(images), expected, atol=1e-5)
    assert saved.weights_sha256() == classifier.weights_sha256()
