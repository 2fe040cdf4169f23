import json

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file

from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError
from backstamp.models.architectures import build_classifier, with_new_head
from backstamp.models.loading import load_classifier


def timm_folder(folder, name="test_resnet", labels=None, half=False, safe=True, **options):
    network = timm.create_model(name, **options)
    config = {"label_names": labels} if labels else None
    timm.models._hub.save_for_hf(network.half() if half else network, folder, config, None, safe)
    return folder


@pytest.mark.parametrize("safe", [True, False])
def test_a_folder_comes_out_as_it_went_in(tmp_path, round_trip, safe):
    timm_folder(tmp_path, labels=["a", "b", "a"], half=True, safe=safe, num_classes=3)
    kept = {path.name for path in tmp_path.iterdir()} | {"LICENSE"}
    for name in ("LICENSE", "last.ckpt", "train_config.json"):
        (tmp_path / name).write_text("text")
    classifier = load_classifier(tmp_path)
    assert classifier.classes == ("a", "b", "a (2)")
    assert classifier.head.weight.dtype == torch.float32 and not classifier.network.training
    assert (classifier.preprocessing.height, classifier.preprocessing.crop_fraction) == (160, 0.95)
    saved = round_trip(classifier)
    assert {path.name for path in saved.iterdir()} == kept
    if safe:
        assert load_file(saved / "model.safetensors")["fc.weight"].dtype == torch.float16


def test_only_stock_models_get_imagenet_names(tmp_path):
    assert load_classifier(timm_folder(tmp_path)).classes[1].startswith("goldfish")
    config = json.loads((tmp_path / "config.json").read_text())
    del config["pretrained_cfg"]["tag"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert load_classifier(tmp_path).classes is None


@pytest.mark.parametrize("name", ["test_vit", "test_resnet"])
def test_a_built_model_loads_in_plain_timm(name, round_trip):
    wanted = Preprocessing(height=32, width=48, channels=1, depth="uint16", value_range=(0, 4095))
    saved = round_trip(build_classifier(f"timm:{name}", "ab", wanted, 0))
    plain = timm.create_model(f"local-dir:{saved}", pretrained=True)
    assert all(
        map(
            torch.equal,
            plain.parameters(),
            load_classifier(saved).network.parameters(),
            strict=True,
        )
    )
    assert plain(torch.zeros(2, 1, 32, 48)).shape == (2, 2)


def test_a_backbone_is_refused_until_it_has_a_head(tmp_path, round_trip):
    timm_folder(tmp_path, "test_vit", num_classes=0)
    with pytest.raises(InputError, match="no classification head"):
        load_classifier(tmp_path)
    classifier = with_new_head(tmp_path, ["x", "y"], 64)
    name = "blocks.0.attn.qkv.weight"
    stored = load_file(tmp_path / "model.safetensors")[name]
    np.testing.assert_array_equal(classifier.network.state_dict()[name], stored)
    assert (classifier.classes, classifier.preprocessing.shape) == (("x", "y"), (64, 64, 3))
    round_trip(classifier)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A stand-in for the hub that lists what it was asked for."""
    asked = []

    def download(name, **options):
        asked.append((name, options["local_files_only"]))
        return timm_folder(tmp_path / "snapshot", num_classes=2)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return asked


@pytest.mark.parametrize("prefix", ["", "timm/", "hf-hub:timm/"])
def test_hub_names(hub, prefix):
    assert load_classifier(f"{prefix}resnet18.a1_in1k").class_count == 2
    assert hub == [("timm/resnet18.a1_in1k", False)]


def test_an_unreachable_hub_leaves_the_cached_copy(hub, monkeypatch):
    def time_out(*_, **__):
        raise TimeoutError

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", time_out)
    load_classifier("owner/model")
    assert hub == [("owner/model", True)]


@pytest.mark.parametrize("typo", ["modle", "./a/b", "a/b/c", "a/b.pt", "runs/modle", "m.v2", ""])
def test_a_mistyped_path_never_reaches_the_hub(hub, tmp_path, typo):
    (tmp_path / "runs").mkdir()
    with pytest.raises(InputError, match="There is no model at"):
        load_classifier(typo)
    assert not hub
