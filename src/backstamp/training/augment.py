"""Batched augmentation on the device. Images are NCHW floats in 0..1, channels last in memory."""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from backstamp.data.fitting import Pixels
from backstamp.data.preprocessing import Preprocessing
from backstamp.training.machine import sent

_SHIFT = 0.1
_UNTOUCHED_SHARE = 0.25


def to_unit(images: Pixels, preprocessing: Preprocessing, device: torch.device) -> Tensor:
    low, high = preprocessing.value_range
    values = sent(np.array(images, np.uint8 if images.dtype == np.uint8 else np.int32), device)
    return values.permute(0, 3, 1, 2).float().sub_(low).div_(high - low).clamp_(0, 1)


def to_inputs(images: Tensor, preprocessing: Preprocessing) -> Tensor:
    mean, std = (_beside(images, v).view(-1, 1, 1) for v in (preprocessing.mean, preprocessing.std))
    inputs = ((images.flip(1) if preprocessing.bgr else images) - mean) / std
    return inputs.contiguous(memory_format=torch.channels_last)


def shifted(images: Tensor, rng: np.random.Generator, *, flips: bool) -> Tensor:
    """Each image moved by whole pixels with mirrored edges, and perhaps flipped."""
    count, _, height, width = images.shape

    def positions(side: int) -> NDArray[np.int64]:
        reach = round(side * _SHIFT)
        moved = np.arange(side) + rng.integers(-reach, reach + 1, (count, 1))
        return side - 1 - abs(side - 1 - abs(moved))

    rows, columns = positions(height), positions(width)
    if flips:
        columns = np.where(rng.random((count, 1)) < 0.5, width - 1 - columns, columns)
    starts = (np.arange(count)[:, None] * height + rows) * width
    pixels = sent(starts, images.device)[:, :, None] + sent(columns, images.device)[:, None]
    flat = images.permute(0, 2, 3, 1).reshape(count * height * width, -1)
    return flat.index_select(0, pixels.flatten()).view(count, height, width, -1).permute(0, 3, 1, 2)


def roughened(images: Tensor, rng: np.random.Generator, *, flips: bool) -> Tensor:
    """What a thief's pipeline may do to a trigger: crop, rescale, flip, blur and add noise."""
    count, drawn = len(images), partial(_beside, images)
    zoom, warp = rng.uniform(0.85, 1.1, count), np.zeros((count, 2, 3))
    warp[:, 0, 0], warp[:, 1, 1] = zoom * rng.choice([-1 if flips else 1, 1], count), zoom
    warp[:, :, 2] = rng.uniform(-0.15, 0.15, (count, 2))
    warp[rng.random(count) < _UNTOUCHED_SHARE] = np.eye(2, 3)
    grid = F.affine_grid(drawn(warp), list(images.shape), align_corners=False)
    images = F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    blurred = F.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
    images = torch.lerp(images, blurred, drawn(rng.random((count, 1, 1, 1)) ** 3))
    generator = torch.Generator(images.device).manual_seed(int(rng.integers(1 << 62)))
    noise = torch.randn(images.shape, generator=generator, device=images.device)
    return (images + noise * drawn(rng.uniform(0, 0.04, (count, 1, 1, 1)))).clamp_(0, 1)


def _beside(images: Tensor, values: object) -> Tensor:
    return sent(np.array(values, np.float32), images.device)
