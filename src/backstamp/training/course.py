"""The loss of one training step: labels, a teacher and triggers, in any mix."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional as F

from backstamp.data.dataset import UNLABELLED
from backstamp.data.loading import Batch
from backstamp.training.feeds import CleanFeed, TriggerFeed
from backstamp.training.machine import sent
from backstamp.training.pressure import Pressure

Forward = Callable[[Tensor], Tensor]
Teacher = Callable[[Tensor, Batch], Tensor]
"""Logits to imitate, for a step's inputs and the images behind them."""

_TEMPERATURE = 2.0


@dataclass(frozen=True)
class Course:
    clean: CleanFeed
    teacher: Teacher | None = None
    teacher_share: float = 0.0
    triggers: TriggerFeed | None = None
    pressure: Pressure = field(default_factory=Pressure)

    def loss(self, forward: Forward, step: int) -> Tensor:
        inputs, batch = self.clean.draw(step)
        if self.triggers is None:
            return self._clean_loss(forward(inputs), inputs, batch)
        # One batch for both, so that BatchNorm cannot tell triggers by the company they keep.
        extra, items = self.triggers.draw(step)
        logits, count = forward(torch.cat([inputs, extra])), len(inputs)
        trigger_loss = self.triggers.loss(logits[count:], items)
        weight = self.pressure.weight(step, self.triggers.learned(logits[count:], items))
        return self._clean_loss(logits[:count], inputs, batch) + weight * trigger_loss

    def _clean_loss(self, logits: Tensor, inputs: Tensor, batch: Batch) -> Tensor:
        labels = sent(batch.labels, logits.device)
        loss = F.cross_entropy(logits, labels, ignore_index=UNLABELLED, reduction="none").mean()
        if self.teacher is None:
            return loss
        targets = (self.teacher(inputs, batch).to(logits) / _TEMPERATURE).softmax(1)
        imitation = _TEMPERATURE**2 * F.cross_entropy(logits / _TEMPERATURE, targets)
        return torch.lerp(loss, imitation, self.teacher_share)
