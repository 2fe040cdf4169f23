"""Difference expansion (Tian 2003): double the difference of two neighbours and add a bit.

Pairs are taken in reading order until the stream fits. A pair that would overflow only has the
lowest bit of its difference replaced. Before the stream come a compressed map of those pairs and
their replaced bits.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from backstamp.rdh import bits, runs
from backstamp.rdh.envelope import Envelope
from backstamp.rdh.protocol import Pixels
from backstamp.rdh.single import SingleImageCodec

_NAME = "difference-expansion"
_ENVELOPE = Envelope(_NAME, header_bits=1)  # No setting to send, so the header is always 0.


@dataclass(frozen=True)
class _Pairs:
    """The pairs that can carry a bit. Carrying one does not change which these are."""

    places: NDArray[np.intp]  # Of the first sample. The second is one pixel further.
    mirrored: NDArray[np.bool_]
    mean: NDArray[np.int32]
    difference: NDArray[np.int32]

    @classmethod
    def of(cls, image: Pixels) -> _Pairs:
        top, channels = np.iinfo(image.dtype).max, image.shape[2]
        whole = image.size - image.size % (2 * channels)
        places = np.arange(whole).reshape(-1, 2, channels)[:, 0].reshape(-1)
        places = places[_ENVELOPE.header_bits :]
        first, second = (image.reshape(-1)[places + at].astype(np.int32) for at in (0, channels))
        # The transform rounds towards black, which leaves white no room unless it is inverted.
        mirrored = first + second > 2 * top - 2
        first, second = (np.where(mirrored, top - side, side) for side in (first, second))
        mean, difference = (first + second) >> 1, first - second
        # A pair just under white could reach it, and the decoder would then invert it wrongly.
        usable = (mean < top - 1) & _holds_a_bit(mean, difference >> 1, top)
        return cls(places[usable], mirrored[usable], mean[usable], difference[usable])

    def write(self, image: Pixels, difference: NDArray[np.int32]) -> None:
        """Give the leading pairs these differences."""
        top, used = np.iinfo(image.dtype).max, slice(len(difference))
        second = self.mean[used] - (difference >> 1)
        for at, side in ((0, second + difference), (image.shape[2], second)):
            values = np.where(self.mirrored[used], top - side, side)
            image.reshape(-1)[self.places[used] + at] = values


def _holds_a_bit(mean: NDArray[np.int32], half: NDArray[np.int32], top: int) -> NDArray[np.bool_]:
    """Whether differences of 2 * half and 2 * half + 1 both keep a pair in range."""
    return (np.abs(half) <= mean) & (half < top - mean) & (-half <= top - mean)


class DifferenceExpansion(SingleImageCodec):
    name = _NAME

    def _embed(self, image: Pixels, payload: bytes) -> Pixels | None:
        stego = _ENVELOPE.cleared(image)
        pairs = _Pairs.of(stego)
        kept = ~_holds_a_bit(pairs.mean, pairs.difference, np.iinfo(image.dtype).max)
        found = runs.shortest_prefix(kept, (~kept).cumsum(), _ENVELOPE.stream_bits(payload))
        if found is None:
            return None
        count, code = found
        kept, difference = kept[:count], pairs.difference[:count]
        carried = code + bits.from_array(difference[kept] & 1) + _ENVELOPE.pack(image, payload, 0)
        pairs.write(stego, 2 * np.where(kept, difference >> 1, difference) + bits.to_array(carried))
        return stego

    def _extract(self, stego: Pixels) -> tuple[bytes, Pixels] | None:
        image = _ENVELOPE.cleared(stego)
        pairs = _Pairs.of(image)
        found = runs.read_prefix(pairs.difference & 1)
        if found is None:
            return None
        kept, rest = found
        replaced, stream = rest[: kept.sum()], rest[kept.sum() :]
        if not stream:
            return None
        difference = pairs.difference[: len(kept)] >> 1
        difference[kept] = 2 * difference[kept] + bits.to_array(replaced)
        pairs.write(image, difference)
        return _ENVELOPE.unpack(image, stream, _ENVELOPE.read_header(stego))
