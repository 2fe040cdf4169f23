"""The unmarked models that the benchmarks start from. Each returns (model, data)."""

import gzip
import math
import shutil

import numpy as np
import torch
from scipy.ndimage import rotate
from sklearn.linear_model import LogisticRegression

import backstamp
from backstamp.data.opening import open_dataset
from backstamp.experiments.demo import write_digits
from backstamp.files import new_folder
from backstamp.models.architectures import with_new_head
from backstamp.training.course import Course
from backstamp.training.feeds import CleanFeed
from backstamp.training.loop import Schedule, run
from backstamp.training.machine import place
from backstamp.training.material import loaders_for
from backstamp.training.team import Team

RESNET18 = "timm/resnet18.a1_in1k"


def cifar10(bench):
    return _from_scratch(bench.work / "cifar10", bench.data / "cifar10.npz", epochs=12)


def cifar10_40k(bench):
    """Trained without the last 10,000 images, which `thief.npz` holds."""
    parts = {"owner.npz": slice(40_000), "thief.npz": slice(40_000, None)}
    for name, part in parts.items():
        if not (bench.work / name).exists():
            arrays = dict(np.load(bench.data / "cifar10.npz"))
            train = {key: arrays[key][part] for key in ("x_train", "y_train")}
            np.savez(bench.work / name, **arrays | train)
    return _from_scratch(bench.work / "cifar10-40k", bench.work / "owner.npz", epochs=14)


def cifar100(bench):
    return _from_scratch(bench.work / "cifar100", bench.data / "cifar100", epochs=3)


def digits(bench):
    """The demo's 4,000 digits and MNIST's test set. Turned copies take the model past 99%."""
    data, turned = bench.work / "digits.npz", bench.work / "turned-digits.npz"
    if not turned.exists():
        data.unlink(missing_ok=True)
        write_digits(data)
        arrays, angles = dict(np.load(data)), range(-18, 19, 6)
        arrays["x_test"] = _idx(bench.data / "mnist/t10k-images-idx3-ubyte.gz", 16, 28, 28)
        arrays["y_test"] = _idx(bench.data / "mnist/t10k-labels-idx1-ubyte.gz", 8)
        np.savez(data, **arrays)
        copies = [rotate(arrays["x_train"], a, (1, 2), reshape=False, order=1) for a in angles]
        labels = np.tile(arrays["y_train"], len(angles))
        np.savez(turned, **arrays | {"x_train": np.concatenate(copies), "y_train": labels})
    model, _ = _from_scratch(bench.work / "digits", turned, epochs=4, batch_size=64, flips=False)
    return model, data


def flowers_resnet18(bench):
    return _pretrained(bench.work / "flowers-resnet18", RESNET18, bench.data / "flowers", 128, 3)


def flowers_resnet50(bench):
    source, data = "microsoft/resnet-50", bench.data / "flowers"
    return _pretrained(bench.work / "flowers-resnet50", source, data, 224, 0)


def flowers_dinov2(bench):
    source, data = "facebook/dinov2-small", bench.data / "flowers"
    return _pretrained(bench.work / "flowers-dinov2", source, data, 84, 0)


def two_flowers(bench):
    data = bench.work / "roses-and-tulips"
    if not data.exists():
        for folder in (*bench.data.glob("flowers/*/roses"), *bench.data.glob("flowers/*/tulips")):
            shutil.copytree(folder, data / folder.parent.name / folder.name)
    return _pretrained(bench.work / "two-flowers", RESNET18, data, 128, 2)


def stock_resnet18(bench):
    """The flower photos with their labels taken away."""
    data = bench.work / "photos"
    if not data.exists():
        for photo in bench.data.glob("flowers/*/*/*.jpg"):
            (data / photo.parts[-3]).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, data / photo.parts[-3])
    return RESNET18, data


def _idx(path, header, *shape):
    values = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)
    return values.reshape(-1, *shape)


def _from_scratch(folder, data, **schedule):
    if not folder.exists():
        backstamp.train("cnn7", data, out=folder, rate=0.15, **schedule)
    return folder, data


def _pretrained(folder, source, data, size, epochs):
    """A new head fitted on 600 images' features, then `epochs` of fine-tuning of all layers."""
    if folder.exists():
        return folder, data
    dataset, team = open_dataset(data), Team()
    model = with_new_head(source, dataset.classes, size)
    place(model.module, team.device)
    loader, _ = loaders_for(dataset, model.preprocessing)
    batch = loader.load(np.random.default_rng(0).permutation(len(loader))[:600])
    head = LogisticRegression(alpha=10, max_iter=500).fit(
        model.features(batch.images), batch.labels
    )
    weight, bias = head.coef_, head.intercept_
    if len(weight) == 1:
        weight, bias = np.concatenate([-weight, weight]) / 2, np.concatenate([-bias, bias]) / 2
    model.head.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    if epochs:
        feed = CleanFeed(loader, np.arange(len(loader)), 48, flips=True, seed=0, team=team)
        schedule = Schedule(math.ceil(epochs * len(loader) / 48), 1e-3, "adamw", 0.01)
        run(model.module, Course(feed), schedule, team)
    with new_folder(folder) as draft:
        model.save(draft)
    return folder, data
