"""What a suspect declares about its input, and the tensors that satisfy it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backstamp.data.fitting import Pixels, normalise
from backstamp.data.preprocessing import Preprocessing
from backstamp.limits import MAX_INPUT_SIDE
from backstamp.suspects.settings import Layout

_MAX_FIXED_BATCH = 4096
_AXES = {4: ("nchw", "nhwc"), 3: ("chw", "hwc", "nhw"), 2: ("nf",)}


def completed(own: Preprocessing | None, recorded: Preprocessing) -> Preprocessing:
    """A model's `own` preprocessing. Its files assume 8 bits, so the mark says if that is wrong."""
    if own is None:
        return recorded
    if (own.depth, own.value_range) != ("uint8", (0, 255)):
        return own
    return own.changed(depth=recorded.depth, value_range=recorded.value_range)


def batches(images: Pixels, size: int) -> Iterator[tuple[int, Pixels]]:
    """Runs of at most `size` images, each with the position of its first."""
    for start in range(0, len(images), size):
        yield start, images[start : start + size]


@dataclass(frozen=True)
class TensorInput:
    """An image input. `axes` has a letter for each axis, `f` being a whole image flattened."""

    dtype: np.dtype[Any]
    axes: str
    sizes: dict[str, int]
    """The lengths of those axes that are fixed."""

    @classmethod
    def declared(cls, dtype: str, shape: Sequence[object], usual: Layout) -> TensorInput:
        """Read a shape whose open lengths are anything but positive integers.

        `usual` settles a shape that fits both layouts. Raises ValueError if it fits neither.
        """
        lengths = [size if isinstance(size, int) and size > 0 else None for size in shape]
        lengths = lengths or [None] * 4
        options = [
            cls(np.dtype(dtype), axes, {a: n for a, n in zip(axes, lengths, strict=True) if n})
            for axes in _AXES.get(len(lengths), ())
        ]
        possible = [option for option in options if option._is_possible()]
        if not possible:
            raise ValueError(f"its input of shape {list(shape)} is not a grey or colour image")
        return min(
            possible,
            key=lambda option: (
                "c" not in option.sizes,
                "n" not in option.axes,
                not usual.endswith(option.axes),
            ),
        )

    @property
    def fixed_batch(self) -> int | None:
        return self.sizes.get("n") if "n" in self.axes else 1

    def adapt(self, preprocessing: Preprocessing) -> Preprocessing:
        """`preprocessing` at the size and channel count that this input demands."""
        channels = self.sizes.get("c", 1 if self.axes == "nhw" else preprocessing.channels)
        fields: dict[str, object] = {
            "height": self.sizes.get("h", preprocessing.height),
            "width": self.sizes.get("w", preprocessing.width),
            "channels": channels,
        }
        if channels < preprocessing.channels:
            fields |= {"mean": (fmean(preprocessing.mean),), "std": (fmean(preprocessing.std),)}
        return preprocessing.changed(**fields)

    def tensor(self, images: Pixels, preprocessing: Preprocessing) -> NDArray[Any]:
        """Fitted images as this input. A short fixed batch is filled with blank images."""
        if self.dtype.kind == "f":
            values: NDArray[Any] = normalise(images, preprocessing)
        else:
            values = self._integers(images, preprocessing)
        if missing := (self.fixed_batch or len(values)) - len(values):
            values = np.pad(values, [(0, missing), (0, 0), (0, 0), (0, 0)])
        if self.axes in ("nchw", "chw", "nf"):
            values = values.transpose(0, 3, 1, 2)
        if self.axes == "nf":
            values = values.reshape(len(values), -1)
        elif len(self.axes) == 3:
            values = values[..., 0] if self.axes == "nhw" else values[0]
        return np.ascontiguousarray(values, self.dtype)

    def _integers(self, images: Pixels, preprocessing: Preprocessing) -> NDArray[Any]:
        """An integer input takes pixels: the model normalises them itself."""
        limits, (low, high) = np.iinfo(self.dtype), preprocessing.value_range
        if limits.min <= low and high <= limits.max:
            return np.clip(images[..., ::-1] if preprocessing.bgr else images, low, high)
        unit = normalise(images, preprocessing.changed(mean=(0,), std=(1,)))
        return np.asarray(np.rint(unit * (limits.max - limits.min)) + limits.min)

    def _is_possible(self) -> bool:
        return (
            self.sizes.get("c", 1) in (1, 3)
            and max(self.sizes.get("h", 1), self.sizes.get("w", 1)) <= MAX_INPUT_SIDE
            and self.sizes.get("n", 1) <= _MAX_FIXED_BATCH
        )
