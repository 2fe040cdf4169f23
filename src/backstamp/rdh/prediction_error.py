"""Prediction-error expansion, the default codec.

Marks depend on these exact pixels, so nothing here or in what it calls may change its output.
docs/codecs.md is the specification.
"""

from collections.abc import Sequence

import numpy as np

from backstamp.rdh import predictors, shifting
from backstamp.rdh.envelope import Envelope
from backstamp.rdh.layers import LAST_LEVEL, LAYERS, Window
from backstamp.rdh.protocol import Pixels

_NAME = "prediction-error"
# From the top: 4 bits of level, 1 of reference, 3 of predictor, 4 for the number of the last pass.
_ENVELOPE = Envelope(_NAME, header_bits=12)
_SETTINGS, _PREDICTORS, _PASSES = 16, 8, 16
_CELLS_PER_BIT = 16


class PredictionError:
    name = _NAME

    def embed(self, images: Pixels, payloads: Sequence[bytes]) -> list[Pixels | None]:
        stegos: list[Pixels | None] = [None] * len(images)
        lengths = [_ENVELOPE.stream_bits(payload) for payload in payloads]
        ceiling = images[0].size * _PASSES // len(LAYERS)  # A bit in every cell in every pass.
        waiting = [at for at, length in enumerate(lengths) if length <= ceiling]
        for level in range(LAST_LEVEL + 1):
            window = _window(images, level) if waiting else None
            if window is None:
                break
            longest = ceiling if window.is_whole else window.budget // _CELLS_PER_BIT
            group = [at for at in waiting if lengths[at] <= longest]
            if group:
                tried = _embed(images[group], [payloads[at] for at in group], window)
                for at, stego in zip(group, tried, strict=True):
                    stegos[at] = stego
                waiting = [at for at in waiting if stegos[at] is None]
        return stegos

    def extract(self, stegos: Pixels) -> list[tuple[bytes, Pixels] | None]:
        found: list[tuple[bytes, Pixels] | None] = [None] * len(stegos)
        headers = np.array([_ENVELOPE.read_header(stego) for stego in stegos])
        levels = headers // (_SETTINGS * _PASSES)
        for level in set(levels.tolist()):
            if window := _window(stegos, level):
                group = np.flatnonzero(levels == level)
                results = _extract(stegos[group], headers[group], window)
                for at, result in zip(group, results, strict=True):
                    found[at] = result
        return found


def _embed(images: Pixels, payloads: Sequence[bytes], window: Window) -> list[Pixels | None]:
    stegos, last = _ENVELOPE.cleared(images), {}
    samples = window.read(stegos)
    settings = _search(samples, payloads, window)
    headers = ((window.level * _SETTINGS + settings) * _PASSES).tolist()
    streams = dict(enumerate(map(_ENVELOPE.pack, images, payloads, headers, strict=True)))
    for step in range(_PASSES if window.is_whole else len(LAYERS)):
        live = np.array(list(streams))
        offered = [stream[: _share(len(stream), step)] for stream in streams.values()]
        cells, places = _cells(samples, settings, live, window, step)
        moves, taken = shifting.embed(cells, offered)
        moves.apply(samples, live, places)
        for at, count in zip(live.tolist(), taken, strict=True):
            stream = streams.pop(at)
            if count == len(stream):
                last[at] = step
            elif count > 0:
                streams[at] = stream[count:]
        if not streams:
            break
    window.write(stegos, samples)
    for at, step in last.items():
        _ENVELOPE.write_header(stegos[at], headers[at] + step)
    return [stego if at in last else None for at, stego in enumerate(stegos)]


def _extract(stegos: Pixels, headers: Pixels, window: Window) -> list[tuple[bytes, Pixels] | None]:
    images = _ENVELOPE.cleared(stegos)
    samples = window.read(images)
    settings, last = headers // _PASSES % _SETTINGS, headers % _PASSES
    streams, sound = [""] * len(images), np.ones(len(images), np.bool_)
    for step in range(last.max(), -1, -1):
        live = (sound & (last >= step)).nonzero()[0]
        if not len(live):
            continue
        cells, places = _cells(samples, settings, live, window, step)
        moves, parts = shifting.extract(cells)
        moves.apply(samples, live, places)
        for at, part in zip(live.tolist(), parts, strict=True):
            streams[at], sound[at] = part + streams[at], bool(part)
    window.write(images, samples)
    checked = (headers - last).tolist()  # The check was made before the last pass was known.
    return [
        _ENVELOPE.unpack(image, stream, header) if ok else None
        for image, stream, header, ok in zip(images, streams, checked, sound, strict=True)
    ]


def _search(samples: Pixels, payloads: Sequence[bytes], window: Window) -> Pixels:
    """Each image's setting (reference and predictor), judged on the first layer."""
    tries, count = 1 + window.has_reference, len(payloads)
    survey = window.survey(np.hstack([samples] * tries), 0, np.arange(tries).repeat(count))
    reference = predictors.close_calls(survey, window.reach(0)).reshape(tries, count).argmax(axis=0)
    survey = survey.take(reference * count + np.arange(count), axis=0)
    shares = np.array([_share(_ENVELOPE.stream_bits(payload), 0) for payload in payloads])
    needed = shares + len(survey.places).bit_length()
    settings: Pixels = reference * _PREDICTORS + predictors.best(survey, needed, window)
    return settings


def _cells(
    samples: Pixels, settings: Pixels, live: Pixels, window: Window, step: int
) -> tuple[shifting.Cells, Pixels]:
    reference, predictor = np.divmod(settings[live], _PREDICTORS)
    if len(live) < len(settings):
        samples = samples.take(live, axis=1)
    survey = window.survey(samples, step % len(LAYERS), reference)
    return predictors.cells_of(survey, predictor, window.top, window.reach(step)), survey.places


def _window(images: Pixels, level: int) -> Window | None:
    return Window.at(level, images.shape[1:], 256**images.itemsize - 1, _ENVELOPE.header_bits)


def _share(remaining: int, step: int) -> int:
    """The first round spreads the stream evenly over the layers. Later passes take all they can."""
    return -(-remaining // max(len(LAYERS) - step, 1))
