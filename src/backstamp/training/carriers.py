"""Propose carriers: images on which a model is undecided, or would be if there were one."""

import math
from dataclasses import dataclass

import numpy as np

from backstamp.data.dataset import UNLABELLED
from backstamp.data.fitting import Pixels
from backstamp.data.loading import Loader
from backstamp.errors import InputError
from backstamp.marks.drawing import Proposal
from backstamp.models.classifier import Classifier
from backstamp.progress import Progress
from backstamp.training.calibration import calibration_count, calibration_order
from backstamp.training.machine import batch_size_for, quick_logits
from backstamp.training.material import Material
from backstamp.training.recipe import is_small
from backstamp.training.reference import own_reference, student_reference
from backstamp.training.survey import Integers, Ranking, sample, survey

_SPARE_SHARE = 1.15  # Some carriers will have no room for the payload.
_IMAGES_PER_CARRIER = 20
_BLENDS_PER_CARRIER = 5
_UNDECIDED_GAP = 5.0
_CONFIDENT_GAP = 1.0
_FEWEST_IMAGES = 40
_PAPER_PAYLOAD_BYTES = 43  # With difference expansion, this gives CIFAR the paper's 35.6 dB.


@dataclass(frozen=True)
class Selection:
    proposal: Proposal
    withdrawn: Integers
    """Images that now serve as carriers. Their true labels would pull against the coin's."""
    pairs: Integers | None = None
    """Where each carrier is an even blend, the two images behind it."""


def undecided_carriers(
    material: Material,
    loader: Loader,
    wanted: int,
    k: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Selection:
    """Real images where the data has enough undecided ones, and otherwise blends of two."""
    _require_enough(len(loader))
    classifier, classes, flips = material.classifier, material.classes, material.flips
    count, ordinary = (
        math.ceil(wanted * _SPARE_SHARE),
        calibration_count(len(classes), loader.preprocessing),
    )
    is_large = len(loader) >= _IMAGES_PER_CARRIER * wanted
    looked_at = max(4 * ordinary, _IMAGES_PER_CARRIER * wanted if is_large else 0)
    seen = survey(classifier, loader, sample(len(loader), looked_at, rng), k, progress)
    best, tops = np.argsort(seen.ranking.gaps, kind="stable")[:count], seen.ranking.classes[:, 0]
    if is_large and np.median(seen.ranking.gaps[best]) <= _UNDECIDED_GAP:
        withdrawn = seen.indices[best]
        images, labels = loader.load(withdrawn).images, seen.labels[best]
        ranking = Ranking(seen.ranking.classes[best], seen.ranking.logits[best])
    else:
        withdrawn = best[:0]
        images, ranking = _undecided_blends(
            classifier, loader, seen.indices, tops, count, k, rng, progress
        )
        labels = np.full(len(images), UNLABELLED)

    margins = seen.ranking.logits[:, 0] - seen.ranking.logits[:, 1]
    is_ordinary = (seen.labels == tops) | (seen.labels == UNLABELLED)
    is_ordinary &= margins >= min(_CONFIDENT_GAP, float(np.median(margins)))
    is_ordinary &= ~np.isin(seen.indices, withdrawn)
    calibration = _calibration(
        loader, seen.indices[is_ordinary], tops[is_ordinary], ranking.classes, ordinary
    )
    reference = own_reference(ranking)
    if is_small(loader.preprocessing):  # Several views of a large image would take minutes.
        reference = student_reference(classifier, images, labels, ranking.classes, rng, flips=flips)
    proposal = Proposal(
        classes, loader.preprocessing, wanted, images, ranking.classes, reference, *calibration
    )
    return Selection(proposal, withdrawn)


def blended_carriers(
    loader: Loader, classes: tuple[str, ...], wanted: int, rng: np.random.Generator
) -> Selection:
    """With no model to ask: even blends of two images, whose two classes are the candidates."""
    indices, labels = _labelled(loader, _IMAGES_PER_CARRIER * wanted, rng)
    first, second = _unlike_pairs(labels, math.ceil(wanted * _SPARE_SHARE), rng)
    images = _blends(loader, indices[first], indices[second], np.full(len(first), 0.5))
    candidates = np.stack([labels[first], labels[second]], axis=1)
    ordinary = calibration_count(len(classes), loader.preprocessing)
    calibration = _calibration(loader, indices, labels, candidates, ordinary)
    reference = np.zeros(candidates.shape)
    proposal = Proposal(
        classes, loader.preprocessing, wanted, images, candidates, reference, *calibration
    )
    return Selection(proposal, indices[:0], indices[np.stack([first, second], axis=1)])


def paper_carriers(
    loader: Loader, classes: tuple[str, ...], wanted: int, target: int, rng: np.random.Generator
) -> Selection:
    """Random training images, all sent to one target class that is not their own."""
    ordinary = calibration_count(len(classes), loader.preprocessing)
    indices, labels = _labelled(loader, 4 * (wanted + ordinary), rng)
    chosen = np.flatnonzero(labels != target)[
        : min(math.ceil(wanted * _SPARE_SHARE) + 8, len(labels) // 2)
    ]
    candidates, rest = np.full((len(chosen), 1), target), np.delete(np.arange(len(labels)), chosen)
    proposal = Proposal(
        *(classes, loader.preprocessing, wanted, loader.load(indices[chosen]).images),
        *(candidates, np.zeros(candidates.shape)),
        *_calibration(loader, indices[rest], labels[rest], candidates, ordinary),
        codec="difference-expansion",
        least_payload=_PAPER_PAYLOAD_BYTES,
    )
    return Selection(proposal, indices[chosen])


def _undecided_blends(
    classifier: Classifier,
    loader: Loader,
    indices: Integers,
    tops: Integers,
    count: int,
    k: int,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Pixels, Ranking]:
    first, second = (
        indices[side] for side in _unlike_pairs(tops, _BLENDS_PER_CARRIER * count, rng)
    )
    shares, rankings = rng.uniform(0.35, 0.65, len(first)), []
    size = batch_size_for(*loader.preprocessing.shape[:2])
    for start in range(0, len(first), size):
        part = slice(start, start + size)
        images = _blends(loader, first[part], second[part], shares[part])
        rankings.append(Ranking.of(quick_logits(classifier, images), k))
        progress("Blending images", start + len(images), len(first))
    ranking = Ranking.joined(rankings)
    best = np.argsort(ranking.gaps, kind="stable")[:count]
    images = _blends(loader, first[best], second[best], shares[best])
    return images, Ranking(ranking.classes[best], ranking.logits[best])


def _unlike_pairs(
    labels: Integers, count: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Up to `count` different pairs of positions whose labels differ."""
    pairs = np.unique(np.sort(rng.integers(len(labels), size=(40 * count, 2)), axis=1), axis=0)
    pairs = rng.permutation(pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]])[:count]
    if not len(pairs):
        raise InputError("All of these images fall into one class. A mark needs two or more.")
    return pairs[:, 0], pairs[:, 1]


def _blends(loader: Loader, first: Integers, second: Integers, shares: np.ndarray) -> Pixels:
    blends = loader.load(first).images
    for blend, other, share in zip(blends, loader.load(second).images, shares, strict=True):
        blend[...] = np.rint(share * blend + (1 - share) * other)
    return blends


def _labelled(loader: Loader, most: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """A random sample of the readable, labelled images."""
    labelled = np.flatnonzero(loader.split.labels != UNLABELLED)
    if not len(labelled):
        raise InputError("Without a model, a mark needs labelled images.")
    batches = loader.batches(labelled[sample(len(labelled), most, rng)], 64)
    indices = np.array([index for batch in batches for index in batch.indices], np.int64)
    _require_enough(len(indices))
    return indices, loader.split.labels[indices]


def _calibration(
    loader: Loader, indices: Integers, labels: Integers, candidates: Integers, count: int
) -> tuple[Pixels, Integers]:
    order = calibration_order(labels, candidates, count)
    if len(np.unique(labels[order])) < 2:
        raise InputError("The model gets images of fewer than two classes right. Check the data.")
    return loader.load(indices[order]).images, labels[order]


def _require_enough(count: int) -> None:
    if count < _FEWEST_IMAGES:
        raise InputError(
            f"A proof is out of reach with {count} images to make carriers from. "
            f"It takes at least {_FEWEST_IMAGES}."
        )
