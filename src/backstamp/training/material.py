"""A data set made ready for one model: its labels, its depth and a held-out part."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from backstamp.data.classes import align, alternative_orders
from backstamp.data.dataset import UNLABELLED, Dataset, subset
from backstamp.data.fitting import normalise
from backstamp.data.hashing import image_sha256
from backstamp.data.loading import Loader
from backstamp.data.opening import open_dataset
from backstamp.data.preprocessing import DEPTH_RANGES, Preprocessing
from backstamp.errors import InputError
from backstamp.marks.mark import Mark
from backstamp.models.classifier import Classifier, Overrides, resolve
from backstamp.text import listed
from backstamp.training.machine import quick_logits
from backstamp.training.survey import Integers, sample, survey

_GLANCE = 200
_MOST_HELD_OUT, _MOST_SET_ASIDE = 10_000, 2000
_FLIP_TOLERANCE = 0.1
_LARGEST_SIDE = 224


@dataclass(frozen=True)
class Material:
    classifier: Classifier
    classes: tuple[str, ...]
    train: Loader
    held_out: Loader
    has_own_held_out: bool
    """False where images had to be set aside from those that the model may have been trained on."""
    flips: bool
    """Whether a mirrored image keeps its class, as a photo does and a digit does not."""

    @property
    def covers_classes(self) -> bool:
        """Whether the training images are labelled, and stand for most of the model's classes."""
        labels = self.train.split.labels
        present = np.unique(labels[labels != UNLABELLED])
        is_mostly_labelled = bool((labels != UNLABELLED).mean() > 0.5)
        return len(present) >= 0.9 * len(self.classes) and is_mostly_labelled

    @property
    def skipped(self) -> dict[str, str]:
        return self.train.skipped | self.held_out.skipped


def prepare(classifier: Classifier, data: object) -> Material:
    """Raises `InputError` if the data is not what the model was made for."""
    dataset = open_dataset(data)
    classifier = replace(classifier, preprocessing=at_depth(classifier.preprocessing, dataset))
    glance = Loader(dataset.train, classifier.preprocessing)
    seen = survey(classifier, glance, sample(len(glance), _GLANCE, np.random.default_rng(0)), 1)
    tops = seen.ranking.classes[:, 0]
    orders = [dataset, *([] if classifier.classes else alternative_orders(dataset))]
    aligned = [align(order, classifier.classes, classifier.class_count) for order in orders]
    dataset = max(aligned, key=lambda order: (order.train.labels[seen.indices] == tops).sum())
    _require_skill(dataset, dataset.train.labels[seen.indices], tops)

    mirrored = quick_logits(classifier, glance.load(seen.indices).images[:, :, ::-1]).argmax(axis=1)
    labels = dataset.train.labels[seen.indices]
    truth = np.where(labels == UNLABELLED, tops, labels)
    flips = (mirrored == truth).mean() >= (tops == truth).mean() - _FLIP_TOLERANCE
    loaders = loaders_for(dataset, classifier.preprocessing)
    return Material(
        classifier, dataset.classes, *loaders, dataset.held_out is not None, bool(flips)
    )


def loaders_for(dataset: Dataset, preprocessing: Preprocessing) -> tuple[Loader, Loader]:
    """For the training images and for a bounded held-out set, set aside where there is none."""
    train, held_out, rng = dataset.train, dataset.held_out, np.random.default_rng(0)
    if held_out is None:
        aside = np.sort(sample(len(train), min(_MOST_SET_ASIDE, len(train) // 10 + 1), rng))
        train, held_out = (
            subset(train, np.delete(np.arange(len(train)), aside)),
            subset(train, aside),
        )
    held_out = subset(held_out, np.sort(sample(len(held_out), _MOST_HELD_OUT, rng)))
    return Loader(train, preprocessing), Loader(held_out, preprocessing)


def without_carriers(loader: Loader, indices: Integers, mark: Mark) -> Integers:
    """A carrier left among the clean images would pull its trigger back to the true label."""
    hashes = {carrier.sha256 for carrier in mark.statement.carriers}
    kept = [
        index
        for batch in loader.batches(indices, 256)
        for index, image in zip(batch.indices, batch.images, strict=True)
        if image_sha256(image) not in hashes
    ]
    return np.array(kept, np.int64)


def at_depth(preprocessing: Preprocessing, dataset: Dataset) -> Preprocessing:
    """A model's files assume 8 bits. Deeper images keep their depth, over their type's range."""
    if (preprocessing.depth, preprocessing.value_range) != ("uint8", DEPTH_RANGES["uint8"]):
        return preprocessing
    return preprocessing.changed(depth=dataset.depth, value_range=DEPTH_RANGES[dataset.depth])


def measured_preprocessing(dataset: Dataset, overrides: Overrides = None) -> Preprocessing:
    """For a model still to be built: the images' own size if they share one, and their moments."""
    images = []
    for index in sample(len(dataset.train), _GLANCE, np.random.default_rng(0)):
        with suppress(InputError):
            images.append((int(index), dataset.train.read(int(index)).shape))
    shapes, depth = {shape for _, shape in images}, dataset.depth
    height, width, _ = max(shapes)
    if len({shape[:2] for shape in shapes}) > 1 or max(height, width) > _LARGEST_SIDE:
        height = width = min(_LARGEST_SIDE, int(np.median([min(shape[:2]) for _, shape in images])))
    own = {"height": height, "width": width, "channels": max(shape[2] for shape in shapes)}
    own_range = {"depth": depth, "value_range": DEPTH_RANGES[depth], "mean": (0.0,), "std": (1.0,)}
    bare = resolve(own | own_range, overrides, "the new model").changed(mean=(0.0,), std=(1.0,))
    unit = normalise(Loader(dataset.train, bare).load([index for index, _ in images]).images, bare)
    mean, std = (moment(unit, axis=(0, 1, 2), dtype=np.float64) for moment in (np.mean, np.std))
    moments = {"mean": mean.round(5).tolist(), "std": np.maximum(std.round(5), 1e-4).tolist()}
    return resolve(bare.model_dump() | moments, overrides, "the new model")


def _require_skill(dataset: Dataset, labels: np.ndarray, tops: np.ndarray) -> None:
    labels, tops = labels[labels != UNLABELLED], tops[labels != UNLABELLED]
    if not len(labels):
        return
    count = len(dataset.classes)
    chance = (
        np.bincount(labels, minlength=count) @ np.bincount(tops, minlength=count) / len(labels) ** 2
    )
    accuracy = (labels == tops).mean()
    if accuracy <= chance + 0.2 * (1 - chance):
        order = listed(dataset.classes)
        raise InputError(
            f"The model gets {accuracy:.0%} of these images right; chance gives {chance:.0%}. "
            f"Its outputs were read in this order: {order}. If that is wrong, give --classes. "
            "Otherwise check its preprocessing, and for 16-bit images --value-range."
        )
