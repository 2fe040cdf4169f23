"""The geometry of the default codec: windows, their four layers, and each cell's surroundings.

A layer is every second pixel of every second row. Nothing that describes a cell is read from its
own layer, so a decoder sees the same surroundings after the layer has changed.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from backstamp.rdh.protocol import Pixels
from backstamp.rdh.shifting import MAX_ROUGHNESS

LAYERS = ((0, 0), (1, 1), (0, 1), (1, 0))
LAST_LEVEL = 15
_FIRST_BUDGET = 1 << 12
_GREEN = 1
_EDGES = ((-1, 0), (0, 1), (1, 0), (0, -1))
_CORNERS = ((-1, 1), (1, 1), (1, -1), (-1, -1))  # Corner i lies between edges i and i + 1.
_KNIGHTS = ((-2, -1), (-1, 2), (2, 1), (1, -2), (-2, 1), (1, 2), (2, -1), (-1, -2))  # By edge.
_OFFSETS = np.array([*_EDGES, _EDGES[0], *_CORNERS, *_KNIGHTS, (0, 0)])
_FARTHEST = 2
_CELLS_AT_ONCE = 8192  # Keeps the stack of neighbours in the cache, whatever the image's size.


@dataclass(frozen=True)
class Survey:
    """One layer of a batch, as arrays of (images, cells)."""

    places: Pixels  # Of each cell in a flattened image.
    values: Pixels
    edges: Pixels  # Four times the value that the nearest neighbours suggest.
    corners: Pixels  # The same for the diagonal neighbours.
    roughness: Pixels

    def take(self, chosen: Pixels, axis: int | None = None) -> Survey:
        fields = (self.values, self.edges, self.corners, self.roughness)
        return Survey(self.places, *(field.take(chosen, axis) for field in fields))


@dataclass(frozen=True)
class Window:
    """The top rows of an image, so that a short payload leaves the rest unread.

    Each level doubles the rows until they are the whole image, and from there doubles the reach.
    """

    level: int
    height: int
    width: int
    channels: int
    top: int
    reserved: int  # Leading samples that are never cells.
    is_whole: bool
    first_reach: int

    @classmethod
    def at(cls, level: int, shape: tuple[int, ...], top: int, reserved: int) -> Window | None:
        """None if the image has no such level."""
        height, width, channels = shape
        if min(height, width) == 1:  # A line has no neighbours across it, so it is folded.
            height, width = height * width // 2, 2
        row = width * len(_cell_channels(channels))
        whole = min((max(height * row - 1, 0) // _FIRST_BUDGET).bit_length(), LAST_LEVEL)
        rows = height if level >= whole else max(-(-(_FIRST_BUDGET << level) // row), 2)
        reach = 1 << max(level - whole, 0)
        # The last 2x2 block has a pixel of every layer, so no layer is empty if it is not reserved.
        if (
            rows < 2
            or ((rows - 1) * width - 1) * channels <= reserved
            or reach > _widest_reach(top)
        ):
            return None
        return cls(level, rows, width, channels, top, reserved, level >= whole, reach)

    @property
    def budget(self) -> int:
        """The cells that this level asks for."""
        return _FIRST_BUDGET << self.level

    @property
    def _samples(self) -> int:
        return self.height * self.width * self.channels

    def reach(self, step: int) -> int:
        """Each round over the layers doubles the errors, so the next must reach twice as far."""
        return min(self.first_reach << (step // len(LAYERS)), _widest_reach(self.top))

    @property
    def has_reference(self) -> bool:
        return self.channels >= 3

    def read(self, images: Pixels) -> Pixels:
        """This window of a batch, as signed (samples, images).

        With the images on the last axis, a survey runs over long contiguous stretches.
        """
        samples = images.reshape(len(images), -1)[:, : self._samples]
        return samples.T.astype(f"i{2 * images.itemsize}", order="C")

    def write(self, images: Pixels, samples: Pixels) -> None:
        images.reshape(len(images), -1)[:, : self._samples] = samples.T

    def survey(self, samples: Pixels, layer: int, by_reference: Pixels) -> Survey:
        """Describe one layer of what `read` gave. `by_reference` is 0 or 1 for each image."""
        count, carrying = samples.shape[1], _cell_channels(self.channels)
        planes = source = samples.reshape(-1, self.channels, count)
        if self.has_reference:
            base = source[:, _GREEN] * by_reference.astype(source.dtype)
            planes = np.empty((len(source), len(carrying), count), source.dtype)
            for at, channel in enumerate(carrying):
                np.subtract(source[:, channel], base, out=planes[:, at])

        top, left = LAYERS[layer]
        step = 2 * max(2 * _CELLS_AT_ONCE // (self.width * len(carrying) * count), 1)
        bands, band_places = [], []
        for start in range(top, self.height, step):
            # Counted from just above itself, every inner band has the same indices.
            above = max(start - _FARTHEST, 0)
            rows = min(start + step + _FARTHEST, self.height) - above
            around, places = _band(
                (rows, self.width, self.channels), start - above, start - above + step, left
            )
            places = places + above * self.width * self.channels
            values = samples.take(places, axis=0)
            near = planes[above * self.width :].take(around, axis=0).reshape(len(around), -1)
            bands.append(_describe(near, values.reshape(-1)).reshape(4, -1, count))
            band_places.append(places)

        places = np.concatenate(band_places)
        first = places.searchsorted(self.reserved)
        fields = np.concatenate(bands, axis=1)[:, first:].transpose(0, 2, 1)
        return Survey(places[first:], *np.ascontiguousarray(fields))


def _widest_reach(top: int) -> int:
    return (top + 1) // 8


def _cell_channels(channels: int) -> list[int]:
    """Green is left alone in a colour image, so that it can help to predict the others."""
    return [channel for channel in range(channels) if channels < 3 or channel != _GREEN]


@lru_cache(maxsize=64)
def _band(shape: tuple[int, int, int], start: int, stop: int, left: int) -> tuple[Pixels, Pixels]:
    """For a layer's part of some rows: the pixels at each offset, and the places of the cells."""
    height, width, channels = shape
    rows = _mirrored(_OFFSETS[:, :1] + np.arange(start, min(stop, height), 2), height)
    columns = _mirrored(_OFFSETS[:, 1:] + np.arange(left, width, 2), width)
    around = (rows[:, :, None] * width + columns[:, None, :]).reshape(len(_OFFSETS), -1)
    places = around[-1, :, None] * channels + np.array(_cell_channels(channels))
    return around, places.reshape(-1)


def _mirrored(places: NDArray[np.intp], length: int) -> NDArray[np.intp]:
    """Reflect about the first and last place. That keeps odd places odd, so layers stay apart."""
    last = length - 1
    mirrored: NDArray[np.intp] = np.abs(last - np.abs(last - np.abs(places)))
    return mirrored


def _describe(around: Pixels, values: Pixels) -> Pixels:
    """Values, edge sums, corner sums and roughness, from samples stacked in `_OFFSETS` order."""
    edges, next_edges, corners = around[0:4], around[1:5], around[5:9]
    steps = np.empty((5, *edges.shape), around.dtype)
    np.subtract(edges, next_edges, out=steps[0])
    np.subtract(corners, next_edges, out=steps[1])
    np.subtract(around[5:17].reshape(3, *edges.shape), edges, out=steps[2:])
    result = np.empty(edges.shape, around.dtype)
    result[0] = values
    np.add.reduce(edges, out=result[1], dtype=around.dtype)
    np.add.reduce(corners, out=result[2], dtype=around.dtype)
    result[1:3] += 4 * (values - around[-1])  # Puts back the reference, if one was subtracted.
    np.add.reduce(np.abs(steps, out=steps), axis=(0, 1), out=result[3], dtype=around.dtype)
    np.minimum(result[3], MAX_ROUGHNESS, out=result[3])
    return result
