"""What a model makes of a bounded sample of images."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from backstamp.data.loading import Loader
from backstamp.errors import InputError
from backstamp.models.classifier import Classifier
from backstamp.progress import Progress, silent
from backstamp.training.machine import batch_size_for, quick_logits

Integers = NDArray[np.int64]
_CLOSE_CLASSES = 4


@dataclass(frozen=True)
class Ranking:
    """Each image's best classes and their logits, best first."""

    classes: Integers
    logits: NDArray[np.float32]

    @classmethod
    def of(cls, logits: NDArray[np.float32], k: int) -> Ranking:
        if not np.isfinite(logits).all():
            raise InputError("The model gives scores that are not finite numbers.")
        classes = np.argsort(-logits, axis=1, kind="stable")[:, :k].copy()
        return cls(classes, np.take_along_axis(logits, classes, axis=1))

    @classmethod
    def joined(cls, parts: list[Ranking]) -> Ranking:
        return cls(
            np.concatenate([p.classes for p in parts]), np.concatenate([p.logits for p in parts])
        )

    @property
    def gaps(self) -> NDArray[np.float32]:
        """Small where the model is undecided among the best few of these classes."""
        return self.logits[:, 0] - self.logits[:, :_CLOSE_CLASSES][:, -1]


@dataclass(frozen=True)
class Survey:
    indices: Integers
    labels: Integers
    ranking: Ranking


def sample(count: int, most: int, rng: np.random.Generator) -> Integers:
    return rng.choice(count, min(count, most), replace=False)


def survey(
    classifier: Classifier, loader: Loader, indices: Integers, k: int, progress: Progress = silent
) -> Survey:
    read, labels, rankings, done = [], [], [], 0
    for batch in loader.batches(indices, batch_size_for(*loader.preprocessing.shape[:2])):
        read.append(batch.indices)
        labels.append(batch.labels)
        rankings.append(Ranking.of(quick_logits(classifier, batch.images), k))
        done += len(batch.indices)
        progress("Looking at images", done, len(indices))
    if not read:
        raise InputError(f"No image could be read. {next(iter(loader.skipped.values()), '')}")
    return Survey(np.concatenate(read), np.concatenate(labels), Ranking.joined(rankings))
