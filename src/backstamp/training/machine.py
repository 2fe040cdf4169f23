"""Get the most out of the device at hand."""

import ctypes
import platform
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from backstamp.data.fitting import Pixels, normalise
from backstamp.models.classifier import Classifier
from backstamp.models.devices import autocast_dtype
from backstamp.models.logits import Logits, evaluating

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def place(module: Logits, device: torch.device) -> None:
    module.to(device)
    if module.channels_last:
        for weight in module.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.contiguous(memory_format=torch.channels_last)
    if device.type == "cpu":
        _keep_freed_memory()


def sent(values: NDArray[Any], device: torch.device) -> torch.Tensor:
    """A copy from ordinary memory would wait until a GPU has done all its queued work."""
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = autocast_dtype(device)
    return torch.autocast(device.type, dtype, enabled=dtype is not None)


def quick_logits(classifier: Classifier, images: Pixels) -> NDArray[np.float32]:
    """Logits in mixed precision: good for ranking images, not for a reported figure."""
    module, rows = classifier.module, []
    with evaluating(module), mixed_precision(module.device):
        for batch in in_batches(images):
            floats = torch.from_numpy(normalise(batch, classifier.preprocessing))
            rows.append(module(floats.to(module.device).permute(0, 3, 1, 2)).float().cpu())
    return torch.cat(rows).numpy()


def batch_size_for(height: int, width: int) -> int:
    return max(1, min(256, (1 << 20) // (height * width)))


def in_batches(images: Pixels) -> Iterable[Pixels]:
    size = batch_size_for(*images.shape[1:3])
    return (images[start : start + size] for start in range(0, len(images), size))


@cache
def _keep_freed_memory() -> None:
    """glibc returns each large tensor to the kernel, and faulting it in again halves the speed."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, (1 << 31) - 1)
