"""The one training loop: `protect`, `train` and the attacks run through it."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from backstamp.files import new_file
from backstamp.models.devices import autocast_dtype
from backstamp.models.logits import Logits
from backstamp.progress import Progress, silent
from backstamp.training.course import Course, Forward
from backstamp.training.machine import mixed_precision, place
from backstamp.training.replay import Replay, is_replayable
from backstamp.training.team import Team

CHECKPOINT_SECONDS = 30.0
_WARM_SHARE = 0.15
_SETTLING_STEPS = 30


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    optimizer: Literal["sgd", "adamw"] = "sgd"
    weight_decay: float = 5e-4
    halving_steps: int | None = None
    """Start at `rate` and halve it this often. Otherwise the rate rises to it and falls to zero."""
    freezes_norms: bool = False
    """Keep BatchNorm's statistics, for data that does not stand for all that the model knows."""

    def rate_at(self, step: int) -> float:
        if self.halving_steps:
            return self.rate / float(2 ** (step // self.halving_steps))
        rise = (step + 1) / (_WARM_SHARE * self.steps)
        return self.rate * min(1, rise, (self.steps - step) / ((1 - _WARM_SHARE) * self.steps))


def batch_norms(module: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in module.modules() if isinstance(layer, _BatchNorm)]


def run(
    module: Logits,
    course: Course,
    schedule: Schedule,
    team: Team,
    *,
    checkpoint: Path | None = None,
    stage: str = "Training",
    progress: Progress = silent,
) -> None:
    """Train the weights that require gradients, going on from `checkpoint` if it exists."""
    place(module, team.device)
    optimizer = _optimizer(module, schedule, team)
    scaler = torch.GradScaler(
        team.device.type, enabled=autocast_dtype(team.device) == torch.float16
    )
    parts: dict[str, Any] = {"module": module, "optimizer": optimizer, "scaler": scaler}
    parts["pressure"] = course.pressure.to(team.device)
    first = _restore(parts, team.once(lambda: _stored(checkpoint)))
    forward, saved_at = _forward(module, team), time.monotonic()
    module.train()
    for norm in batch_norms(module):
        norm.train(not schedule.freezes_norms)
    for step in range(first, schedule.steps):
        optimizer.param_groups[0]["lr"] = schedule.rate_at(step)
        optimizer.zero_grad()
        with torch.enable_grad():
            scaler.scale(course.loss(forward, step)).backward()
        scaler.step(optimizer)
        scaler.update()
        if checkpoint and team.leads and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            _store(parts, step + 1, checkpoint)
            saved_at = time.monotonic()
        progress(stage, step + 1, schedule.steps)
    optimizer.zero_grad()
    if not schedule.freezes_norms and batch_norms(module):
        _settle_norms(module, course, schedule, team)
    module.eval()


def _forward(module: Logits, team: Team) -> Forward:
    joined = team.joined(module)

    def forward(inputs: Tensor) -> Tensor:
        with mixed_precision(team.device):
            logits: Tensor = joined(inputs)
        return logits.float()

    replays = team.device.type == "cuda" and team.size == 1 and is_replayable(module)
    return Replay(module, forward) if replays else forward


def _optimizer(module: Logits, schedule: Schedule, team: Team) -> torch.optim.Optimizer:
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    rate, decay, fused = schedule.rate, schedule.weight_decay, team.device.type != "mps"
    if schedule.optimizer == "adamw":
        return torch.optim.AdamW(weights, rate, weight_decay=decay, fused=fused)
    return torch.optim.SGD(weights, rate, 0.9, weight_decay=decay, nesterov=True, fused=fused)


def _settle_norms(module: Logits, course: Course, schedule: Schedule, team: Team) -> None:
    """Measure BatchNorm's statistics on what the deployed model sees: no triggers, no shifts."""
    with torch.no_grad(), mixed_precision(team.device):
        for step in range(min(_SETTLING_STEPS, schedule.steps)):
            module(course.clean.draw(schedule.steps + step, augmented=False)[0])


def _store(parts: dict[str, Any], step: int, path: Path) -> None:
    with new_file(path, secret=True, replace=True) as stream:
        torch.save(
            {"step": step} | {name: part.state_dict() for name, part in parts.items()}, stream
        )


def _stored(path: Path | None) -> dict[str, Any] | None:
    return torch.load(path, "cpu", weights_only=True) if path and path.exists() else None


def _restore(parts: dict[str, Any], stored: dict[str, Any] | None) -> int:
    if stored is None:
        return 0
    for name, part in parts.items():
        part.load_state_dict(stored[name])
    return int(stored["step"])
