import hashlib
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError
from backstamp.models.architectures import ARCHITECTURES, build_classifier, replace_head
from backstamp.models.devices import autocast_dtype
from backstamp.models.loading import load_classifier
from backstamp.models.names import distinct, stored_names
from backstamp.models.networks import NETWORKS

SMALL = Preprocessing(height=8, width=8, mean=(0.5,), std=(0.25,))
CIFAR = Preprocessing(height=32, width=32)


def tiny(outputs=4, *tail):
    layers = [nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Dropout(), nn.Linear(6, outputs), *tail)


class Viewing(nn.Module):
    """Declares its head first, and flattens with `view`."""

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(5, 3)
        self.hidden = nn.Linear(72, 5)
        self.conv = nn.Conv2d(3, 2, 3)

    def forward(self, images):
        return self.head(self.hidden(self.conv(images).view(-1, 72)))


def test_a_live_module_is_queried_in_eval_mode_and_left_as_it_was(images_for, round_trip):
    network = tiny()
    network[1].eval()
    classifier = load_classifier(nn.DataParallel(network).cpu(), preprocessing=SMALL)
    images = images_for(classifier)
    with torch.autocast("cpu", torch.bfloat16):
        logits = classifier.logits(images)
    assert classifier.network is network
    assert network.training and network[4].training and not network[1].training
    floats = (torch.from_numpy(images).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25
    np.testing.assert_allclose(logits, network.eval()(floats).detach(), atol=1e-5)
    assert classifier.logits(images[:0]).shape == (0, 4)
    round_trip(classifier, loads=False)


def test_the_head_is_the_last_layer_to_run(images_for):
    classifier = load_classifier(Viewing(), preprocessing=SMALL)
    images = images_for(classifier)
    assert classifier.head is classifier.network.head and not classifier.module.channels_last
    through_head = classifier.head(torch.from_numpy(classifier.features(images))).detach()
    np.testing.assert_allclose(through_head, classifier.logits(images), atol=1e-6)


@pytest.mark.parametrize("tail", [(), (nn.Sigmoid(),), (nn.Flatten(0),)])
def test_one_output_is_two_logits(tail, images_for):
    classifier = load_classifier(tiny(1, *tail), preprocessing=SMALL, classes=["no", "yes"])
    images = images_for(classifier)
    raw = classifier.head(torch.from_numpy(classifier.features(images))).detach().numpy()
    np.testing.assert_allclose(classifier.logits(images), np.hstack([0 * raw, raw]), atol=1e-5)


def test_probabilities_become_logits(images_for):
    classifier = load_classifier(tiny(4, nn.Softmax(1)), preprocessing=SMALL)
    np.testing.assert_allclose(np.exp(classifier.logits(images_for(classifier))).sum(1), 1, 1e-5)


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        (tiny(), {}, "does not say what input"),
        (tiny(), {"preprocessing": SMALL, "classes": ["a"]}, "has 4 classes"),
        (tiny(), {"preprocessing": SMALL.changed(channels=1)}, "does not run on 8x8"),
        (nn.Conv2d(3, 4, 3), {"preprocessing": SMALL}, "classification head"),
    ],
)
def test_unusable_modules_are_refused(network, options, message):
    with pytest.raises(InputError, match=message):
        load_classifier(network, **options)


def test_the_hash_is_the_documented_one():
    network = nn.Sequential(nn.Flatten(), nn.Linear(1, 2))
    network.load_state_dict({"1.weight": torch.tensor([[1.0], [2]]), "1.bias": torch.ones(2)})
    classifier = load_classifier(
        network, preprocessing=Preprocessing(height=1, width=1, channels=1)
    )
    expected = b'["1.bias","float32",[2]]\n' + struct.pack("<2f", 1, 1)
    expected += b'["1.weight","float32",[2,1]]\n' + struct.pack("<2f", 1, 2)
    assert classifier.weights_sha256() == hashlib.sha256(expected).hexdigest()


def test_save_overwrites_nothing(tmp_path):
    (tmp_path / "model.safetensors").write_text("mine")
    with pytest.raises(InputError, match="empty folder"):
        load_classifier(tiny(), preprocessing=SMALL).save(tmp_path)


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize(("channels", "side"), [(1, 28), (3, 45)])
def test_every_architecture_takes_any_size(name, channels, side):
    with torch.device("meta"):
        assert NETWORKS[name](channels, 7)(torch.zeros(2, channels, side, side)).shape == (2, 7)


def test_building_is_seeded_and_leaves_the_global_generator_alone(round_trip):
    state = torch.get_rng_state()
    first, same, other = (build_classifier("cnn7", "abc", CIFAR, seed) for seed in (1, 1, 2))
    assert first.weights_sha256() == same.weights_sha256() != other.weights_sha256()
    round_trip(first)
    assert torch.equal(state, torch.get_rng_state())


def test_a_replaced_head_keeps_the_features(images_for, round_trip):
    original = build_classifier("cnn7", "abc", CIFAR, 0)
    replaced, images = replace_head(original, 5, 1), images_for(original)
    assert (original.class_count, replaced.class_count, replaced.classes) == (3, 5, None)
    np.testing.assert_array_equal(original.features(images), replaced.features(images))
    round_trip(replaced)


def test_built_in_architectures_need_only_torch():
    code = "import sys, backstamp.models.architectures; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"timm", b"torchvision", b"transformers"} & set(loaded.split())


def test_names():
    assert stored_names({"1": "b", "0": "a"}) == ("a", "b")
    assert stored_names({0: "LABEL_0", 1: "LABEL_1"}) is None
    assert distinct(["a", "a", "a (1)"]) == ("a", "a (1) (1)", "a (1)")


@pytest.mark.parametrize(("major", "dtype"), [(6, None), (7, torch.float16), (9, torch.bfloat16)])
def test_half_precision_follows_the_gpu(major, dtype, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (major, 0))
    assert autocast_dtype("cuda") == dtype
