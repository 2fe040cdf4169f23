"""What each step is shown. A batch depends on the seed and the step alone, so a run can resume."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from backstamp.data.fitting import Pixels
from backstamp.data.loading import Batch, Loader
from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError
from backstamp.marks.mark import Mark
from backstamp.training.augment import roughened, shifted, to_inputs, to_unit
from backstamp.training.machine import sent
from backstamp.training.team import Team

Integers = NDArray[np.int64]
_CANDIDATE_SHARE = 0.8
_ALL = slice(None)


@dataclass(frozen=True)
class Rota:
    """Deals out `count` items `size` at a time, each once before any comes again."""

    count: int
    size: int
    seed: int
    team: Team

    def turn(self, step: int) -> tuple[Integers, np.random.Generator]:
        """This process's items for `step`, and a generator for whatever else it must draw."""
        start = (step * self.team.size + self.team.rank) * self.size
        laps, places = np.divmod(np.arange(start, start + self.size), self.count)
        items = [
            _order(self.seed, self.count, int(lap))[places[laps == lap]] for lap in np.unique(laps)
        ]
        return np.concatenate(items), np.random.default_rng([self.seed, 1, start])


@lru_cache(maxsize=4)
def _order(seed: int, count: int, lap: int) -> Integers:
    return np.random.default_rng([seed, 0, lap]).permutation(count)


class CleanFeed:
    def __init__(
        self, loader: Loader, indices: Integers, size: int, *, flips: bool, seed: int, team: Team
    ) -> None:
        self._loader, self._indices, self._flips = loader, indices, flips
        self._rota = Rota(len(indices), size, seed, team)

    def draw(self, step: int, *, augmented: bool = True) -> tuple[Tensor, Batch]:
        """The model's inputs, and the images that they were made from."""
        items, rng = self._rota.turn(step)
        batch, preprocessing = self._loader.load(self._indices[items]), self._loader.preprocessing
        if not len(batch.indices):
            name, cause = next(iter(self._loader.skipped.items()))
            raise InputError(f"A whole batch of images cannot be read, such as {name}: {cause}")
        images = to_unit(batch.images, preprocessing, self._rota.team.device)
        if augmented:
            images = shifted(images, rng, flips=self._flips)
        return to_inputs(images, preprocessing), batch


@dataclass(frozen=True)
class TriggerSet:
    images: Pixels
    candidates: Integers
    choices: Integers
    preprocessing: Preprocessing

    @classmethod
    def of(cls, mark: Mark) -> TriggerSet:
        return cls(mark.triggers, mark.candidates, mark.choices, mark.statement.preprocessing)

    def learned(self, logits: Tensor, items: Integers | slice = _ALL) -> Tensor:
        """How well the labels win among their candidates: 0 at chance, 1 if all do."""
        candidates, choices = self.targets(items, logits.device)
        wins, k = logits.gather(1, candidates).argmax(1) == choices, candidates.shape[1]
        return (k * wins.float().mean() - 1) / max(k - 1, 1)

    def targets(self, items: Integers | slice, device: torch.device) -> tuple[Tensor, Tensor]:
        return sent(self.candidates[items], device), sent(self.choices[items], device)


class TriggerFeed:
    def __init__(
        self, triggers: TriggerSet, size: int, *, flips: bool, seed: int, team: Team
    ) -> None:
        self._triggers, self._flips = triggers, flips
        self._rota = Rota(len(triggers.images), size, seed + 1, team)

    def draw(self, step: int) -> tuple[Tensor, Integers]:
        """The model's inputs, and which triggers they are."""
        (items, rng), preprocessing = self._rota.turn(step), self._triggers.preprocessing
        images = to_unit(self._triggers.images[items], preprocessing, self._rota.team.device)
        if self._triggers.candidates.shape[1] > 1:
            return to_inputs(roughened(images, rng, flips=self._flips), preprocessing), items
        # The paper's triggers live in their lowest bits, which resampling would wipe out.
        half = len(images) // 2
        if half:
            images[:half] = shifted(images[:half], rng, flips=self._flips)
        return to_inputs(images, preprocessing), items

    def learned(self, logits: Tensor, items: Integers) -> Tensor:
        return self._triggers.learned(logits, items)

    def loss(self, logits: Tensor, items: Integers) -> Tensor:
        candidates, choices = self._triggers.targets(items, logits.device)
        overall = F.cross_entropy(logits, candidates.gather(1, choices[:, None])[:, 0])
        if candidates.shape[1] in (1, logits.shape[1]):
            return overall
        # Mostly a contest among the candidates, which leaves the other classes' logits alone.
        return torch.lerp(
            overall, F.cross_entropy(logits.gather(1, candidates), choices), _CANDIDATE_SHARE
        )
