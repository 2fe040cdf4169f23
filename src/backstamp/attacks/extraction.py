"""Train a new model on the stolen one's answers. The thief asks about each image once."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from backstamp.attacks.protocol import Loot, Theft
from backstamp.attacks.tuning import teach, trainable_copy
from backstamp.data.dataset import UNLABELLED
from backstamp.data.fitting import Pixels
from backstamp.data.loading import Batch, Loader
from backstamp.models.architectures import build_classifier, replace_head
from backstamp.models.classifier import Classifier
from backstamp.models.isolation import seeded
from backstamp.training.machine import quick_logits, sent

SCRATCH_RATE, SCRATCH_EPOCHS = 0.15, 10
_PRETRAINED_RATE, _PRETRAINED_EPOCHS = 0.03, 4


def distilled(theft: Theft, *, from_scores: bool, same_architecture: bool) -> Loot:
    pool = _Pool.of(theft.plenty)
    loader = Loader(pool, theft.model.preprocessing)
    logits = np.zeros((len(pool), theft.model.class_count), np.float16)
    for batch in loader.batches(range(len(pool)), 256):
        logits[batch.indices] = quick_logits(theft.model, batch.images)

    def teacher(inputs: Tensor, batch: Batch) -> Tensor:
        return sent(logits[batch.indices], inputs.device)

    is_pretrained = theft.student is not None and not same_architecture
    student = untrained(theft.model, theft.seed) if same_architecture else _other_student(theft)
    answered = Loader(replace(pool, labels=logits.argmax(axis=1)), student.preprocessing)
    teach(
        student,
        theft,
        rate=_PRETRAINED_RATE if is_pretrained else SCRATCH_RATE,
        epochs=_PRETRAINED_EPOCHS if is_pretrained else SCRATCH_EPOCHS,
        material=replace(theft.material, train=answered),
        teacher=teacher if from_scores else None,
    )
    return Loot.of(student)


def untrained(model: Classifier, seed: int) -> Classifier:
    copied = trainable_copy(model)
    copied.module.cpu()
    with seeded(seed):
        for layer in copied.module.modules():
            if callable(reset := getattr(layer, "reset_parameters", None)):
                reset()
    return copied


def _other_student(theft: Theft) -> Classifier:
    count = theft.model.class_count
    if theft.student is not None:
        return replace_head(trainable_copy(theft.student), count, theft.seed)
    return build_classifier("resnet8", count, theft.model.preprocessing, theft.seed)


@dataclass(frozen=True)
class _Pool:
    """Several loaders' images as one `Split`."""

    places: list[tuple[Loader, int]]
    labels: NDArray[np.int64]

    @classmethod
    def of(cls, loaders: tuple[Loader, ...]) -> _Pool:
        places = [(loader, index) for loader in loaders for index in range(len(loader))]
        return cls(places, np.full(len(places), UNLABELLED))

    def __len__(self) -> int:
        return len(self.places)

    def read(self, index: int) -> Pixels:
        loader, place = self.places[index]
        return loader.split.read(place)

    def name(self, index: int) -> str:
        loader, place = self.places[index]
        return loader.split.name(place)
