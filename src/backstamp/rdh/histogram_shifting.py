"""Histogram shifting (Ni et al. 2006): slide bins towards an empty one, freeing one by the peak.

Each sample on the peak then carries a bit. With no empty bin, the two lowest neighbouring bins are
merged and flags tell their samples apart. Rounds repeat until the stream is in. The header
describes the last round, and each round describes the one before.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backstamp.rdh import bits
from backstamp.rdh.envelope import Envelope
from backstamp.rdh.protocol import Pixels
from backstamp.rdh.single import SingleImageCodec

_NAME = "histogram-shifting"
_ENVELOPES = {size: Envelope(_NAME, header_bits=16 * size + 1) for size in (1, 2)}
_MAX_ROUNDS = 32


class _Round(NamedTuple):
    peak: int
    sink: int  # The bin that the others slide towards.
    merges: bool

    @classmethod
    def choose(cls, samples: Pixels) -> _Round:
        counts = np.bincount(samples, minlength=256**samples.itemsize)
        peak, empty = int(counts.argmax()), (counts == 0).nonzero()[0]
        if len(empty):
            return cls(peak, int(empty[np.abs(empty - peak).argmin()]), merges=False)
        pairs = counts[:-1] + counts[1:]
        pairs[max(peak - 1, 0) : peak + 1] = 2 * len(samples) + 1
        low = int(pairs.argmin())
        return cls(peak, low + (low > peak), merges=True)

    @classmethod
    def from_header(cls, header: int, samples: Pixels) -> _Round:
        peak, sink = divmod(header >> 1, 1 << 8 * samples.itemsize)
        return cls(peak, sink, merges=bool(header & 1))

    def header(self, samples: Pixels) -> int:
        return 2 * ((self.peak << 8 * samples.itemsize) + self.sink) + self.merges

    @property
    def step(self) -> int:
        return 1 if self.sink > self.peak else -1

    def between(self, samples: Pixels) -> NDArray[np.bool_]:
        return (samples > min(self.peak, self.sink)) & (samples < max(self.peak, self.sink))

    def embed(self, samples: Pixels, link: str, stream: str) -> int:
        """Fill the peak with flags, `link` and `stream`. Returns the room left for `stream`."""
        moving, carriers = self.between(samples), (samples == self.peak).nonzero()[0]
        if self.merges:
            merged = (samples == self.sink) | (samples == self.sink - self.step)
            link = bits.from_array(moving[merged]) + link
        taken = len(carriers) - len(link)
        if taken > 0:
            carried = bits.to_array(link + stream[:taken])
            moving[carriers[: len(carried)]] = carried
            _slide(samples, moving, self.step)
        return taken

    def extract(self, samples: Pixels) -> str:
        """Undo `embed`, and return what followed the flags."""
        ones, sunk = samples == self.peak + self.step, samples == self.sink
        carried = bits.from_array(ones[ones | (samples == self.peak)])
        if self.merges:
            flags = int(np.count_nonzero(sunk))
            if flags > len(carried):
                return ""
            sunk[sunk.nonzero()], carried = bits.to_array(carried[:flags]), carried[flags:]
        _slide(samples, self.between(samples) | sunk, -self.step)
        return carried


def _slide(samples: Pixels, moving: NDArray[np.bool_], step: int) -> None:
    (np.add if step > 0 else np.subtract)(samples, moving, out=samples)


class HistogramShifting(SingleImageCodec):
    name = _NAME

    def _embed(self, image: Pixels, payload: bytes) -> Pixels | None:
        envelope = _ENVELOPES[image.itemsize]
        stego = envelope.cleared(image)
        samples, link = stego.reshape(-1)[envelope.header_bits :], "0"
        # The closing 1 tells the stream from the zeros that the rest of the last peak reads as.
        stream = envelope.pack(image, payload, 0) + "1"
        for _ in range(_MAX_ROUNDS):
            this = _Round.choose(samples)
            taken = this.embed(samples, link, stream)
            if taken <= 0:
                break
            stream = stream[taken:]
            if not stream:
                envelope.write_header(stego, this.header(samples))
                return stego
            link = "1" + bits.from_int(this.header(samples), envelope.header_bits)
        return None

    def _extract(self, stego: Pixels) -> tuple[bytes, Pixels] | None:
        envelope = _ENVELOPES[stego.itemsize]
        image, header = envelope.cleared(stego), envelope.read_header(stego)
        samples, stream, start = (
            image.reshape(-1)[envelope.header_bits :],
            "",
            1 + envelope.header_bits,
        )
        for _ in range(_MAX_ROUNDS):
            this = _Round.from_header(header, samples)
            carried = this.extract(samples)
            # Another sink can restore the same pixels, and the check is made before any round is
            # chosen. So the header is held to the one that the encoder would have picked.
            if not carried or this != _Round.choose(samples):
                break
            if carried[0] == "0":
                return envelope.unpack(image, (carried[1:] + stream).rstrip("0")[:-1], 0)
            header, stream = int("0" + carried[1:start], 2), carried[start:] + stream
        return None
