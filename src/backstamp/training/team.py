"""The processes that share a run: one, or those that `accelerate launch` started."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self, cast

import torch
from torch import nn

from backstamp.errors import BackstampError
from backstamp.models.devices import best_device


@dataclass(frozen=True)
class Team:
    """By default this process alone, whatever launched it."""

    device: torch.device = field(default_factory=best_device)
    rank: int = 0
    size: int = 1

    @classmethod
    def launched(cls) -> Self:
        if int(os.environ.get("WORLD_SIZE", "1")) <= 1:
            return cls()
        from accelerate import PartialState

        state = PartialState(cpu=not torch.cuda.is_available())
        device = state.device if state.device.type == "cuda" else torch.device("cpu")
        return cls(device, state.process_index, state.num_processes)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def once[T](self, work: Callable[[], T]) -> T:
        """The leader does `work`, and every process gets its result or its fault."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome[0] = work()
            except (BackstampError, OSError) as error:
                outcome[0] = error
        torch.distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return cast(T, outcome[0])

    def joined(self, module: nn.Module) -> nn.Module:
        """`module`, with its gradients averaged over the processes."""
        if self.size == 1:
            return module
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)
