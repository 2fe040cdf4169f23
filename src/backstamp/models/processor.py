"""Measure what a Hugging Face image processor does.

The same settings mean different things to different processors: ConvNeXt's crops below 384 pixels
and squashes above, LeViT's adds a margin that no file states, EfficientNet's divides twice. So the
processor is shown a few test cards, and its rules are read off what comes out.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_CARD_HEIGHT, _CARD_WIDTH = 512, 1024
_INTERPOLATIONS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}


def input_fields(processor: Any, channels: int) -> dict[str, Any]:
    """Fields of a `Preprocessing`. The size is absent if the processor takes any."""

    def shown(card: NDArray[Any], shape: tuple[int, int]) -> NDArray[np.float64]:
        pixels = np.broadcast_to(card, (*shape, channels)).astype(np.uint8)
        image = Image.fromarray(pixels if channels == 3 else pixels[..., 0])
        return np.array(processor(image, return_tensors="pt")["pixel_values"][0].numpy(), float)

    square, wide = (509, 509), (_CARD_HEIGHT, _CARD_WIDTH)
    black, white = shown(np.array(0), square), shown(np.array(255), square)
    height, width = black.shape[1:]
    low, high = black[:, height // 2, width // 2], white[:, height // 2, width // 2]

    def levels(card: NDArray[Any], shape: tuple[int, int]) -> NDArray[np.float64]:
        return np.asarray((shown(card, shape) - low[:, None, None]) / (high - low)[:, None, None])

    red = levels(np.array([255, 0, 0][:channels]), square)[:, height // 2, width // 2]
    fields = {
        "channels": channels,
        "mean": [round(float(value), 6) + 0.0 for value in -low / (high - low)],
        "std": [float(f"{value:.6g}") for value in 1 / (high - low)],
        "bgr": bool(red[-1] > red[0]),
        "interpolation": _INTERPOLATIONS.get(getattr(processor, "resample", 2), "bilinear"),
    }
    if hasattr(processor, "data_config"):  # The wrapper of a timm model.
        fields["interpolation"] = processor.data_config["interpolation"]
    if (height, width) == square:
        return fields
    across = levels(_ramp(_CARD_WIDTH)[None, :, None], wide)[0]
    down = levels(_ramp(_CARD_HEIGHT)[:, None, None], wide)[0]
    # The share of the card's width and height that an input of this size shows.
    kept_x = _slope(across[len(across) // 2]) * width
    kept_y = _slope(down[:, down.shape[1] // 2]) * height
    return fields | {
        "height": height,
        "width": width,
        "resize": "squash" if kept_x > 0.95 * kept_y else "crop",
        # A processor scales to a whole number of pixels, which removes the measuring error.
        "crop_fraction": height / round(height / kept_y),
    }


def _ramp(length: int) -> NDArray[np.float64]:
    return np.rint((np.arange(length, dtype=np.float64) + 0.5) * (255 / length))


def _slope(line: NDArray[np.float64]) -> float:
    inner = line[len(line) // 8 : len(line) - len(line) // 8]
    return float(np.polyfit(np.arange(len(inner)), inner, 1)[0])
