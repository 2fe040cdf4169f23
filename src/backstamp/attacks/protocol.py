"""What an attack is given, and what it ends with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from backstamp.data.fitting import Pixels, fit
from backstamp.data.loading import Loader
from backstamp.data.preprocessing import Preprocessing
from backstamp.models.classifier import Classifier
from backstamp.progress import Progress
from backstamp.suspects.outputs import Reader
from backstamp.suspects.protocol import Answer, Identity, Intake
from backstamp.training.material import Material

Family = Literal["inputs", "weights", "extraction", "informed"]
Scores = NDArray[np.float32]


@dataclass(frozen=True)
class Theft:
    """A thief has the marked model and images of their own, but not the mark."""

    material: Material
    """The marked model, with the thief's labelled images as its training set."""
    plenty: tuple[Loader, ...]
    """More images, to put to the marked model. None is a carrier."""
    independent: Classifier | None
    student: Classifier | None
    other_task: Material | None
    seed: int
    checkpoint: Path
    progress: Progress

    @property
    def model(self) -> Classifier:
        return self.material.classifier


@dataclass(frozen=True)
class Service:
    """A model behind a thief's own code, as a `Suspect`. A row of NaN is a refusal."""

    recorded: Preprocessing
    scores: Callable[[Pixels], Scores]
    shows_scores: bool = True

    identity = Identity(kind="stress test", location="in memory")
    classes = None
    intake: Intake = "images"

    def preprocessing(self, recorded: Preprocessing) -> Preprocessing:
        return recorded

    def answer(self, images: Pixels, preprocessing: Preprocessing) -> Iterator[tuple[int, Answer]]:
        fitted = np.stack([fit(image, self.recorded) for image in images])
        answers = Reader().batch({"logits": self.scores(fitted)}, len(images))
        return enumerate(a if self.shows_scores else Answer(top=a.top) for a in answers)


@dataclass(frozen=True)
class Loot:
    service: Service
    probed: Classifier | None = None
    """Set where the last layer no longer gives the owner's classes, and a probe must read it."""
    held_out: Loader | None = None
    """Set where the thief's accuracy is on another task."""

    @classmethod
    def of(cls, model: Classifier) -> Loot:
        return cls(Service(model.preprocessing, model.logits))


class Attack(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def family(self) -> Family: ...

    def steal(self, theft: Theft) -> Loot:
        """Leaves `theft.model` as it was."""


@dataclass(frozen=True)
class Move:
    """An `Attack` made of a function."""

    name: str
    family: Family
    steal: Callable[[Theft], Loot]
