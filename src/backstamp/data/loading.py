"""Batches of fitted images, fast enough to train on and in memory that does not grow."""

import math
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from backstamp.data.arrays import ArraySplit
from backstamp.data.dataset import Indices, Split, as_view
from backstamp.data.fitting import Pixels, fit, fit_values
from backstamp.data.preprocessing import Preprocessing
from backstamp.data.storage import Store, cache_budget
from backstamp.errors import InputError

_NOT_KEPT, _UNREADABLE = -1, -2
_THREADS = min(8, os.process_cpu_count() or 1)
# Quicker images are mostly Python's own work, for which threads only queue.
_SECONDS_WORTH_THREADS = 0.001


@dataclass(frozen=True, eq=False)
class Batch:
    """Fitted NHWC images with their labels and their positions in the split."""

    images: Pixels
    labels: NDArray[np.int64]
    indices: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.indices)


class Loader:
    """Reads a split at a model's input size.

    Each image is decoded once and then kept, fitted, in a temporary file of at most `cache_bytes`.
    One that cannot be read is left out of its batch, and its name and cause are put in `skipped`.
    """

    def __init__(
        self, split: Split, preprocessing: Preprocessing, cache_bytes: int | None = None
    ) -> None:
        self.split = split
        self.preprocessing = preprocessing
        self.skipped: dict[str, str] = {}
        self._view = as_view(split)
        self._budget = cache_budget() if cache_bytes is None else cache_bytes
        self._start_cache()

    def __len__(self) -> int:
        return len(self._view)

    def load(self, indices: Indices) -> Batch:
        """These images in this order. The arrays are the caller's to change."""
        chosen = np.array(indices, np.int64)
        base = self._view.base
        if isinstance(base, ArraySplit) and base.size == self.preprocessing.shape[:2]:
            images = fit_values(base.read_many(self._view.indices[chosen]), self.preprocessing)
        else:
            if self._process != os.getpid():  # A forked worker must not write to its parent's file.
                self._start_cache()
            with self._lock:
                images, chosen = self._through_cache(chosen)
        return Batch(images, self._view.labels[chosen], chosen)

    def batches(self, indices: Indices, size: int) -> Iterator[Batch]:
        """`indices` in order, at most `size` at a time. No batch is empty."""
        for start in range(0, len(indices), size):
            if batch := self.load(indices[start : start + size]):
                yield batch

    def _start_cache(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._store = Store()
        self._starts = np.full(len(self), _NOT_KEPT, np.int64)

    def _through_cache(self, chosen: NDArray[np.int64]) -> tuple[Pixels, NDArray[np.int64]]:
        shape, dtype = self.preprocessing.shape, np.dtype(self.preprocessing.depth)
        missing = list(dict.fromkeys(chosen[self._starts[chosen] == _NOT_KEPT].tolist()))
        if not missing:
            chosen = chosen[self._starts[chosen] != _UNREADABLE]
            return self._store.rows(self._starts[chosen], shape, dtype), chosen
        fresh = {}
        for index, image in zip(missing, self._decoded(missing), strict=True):
            if isinstance(image, str):
                self.skipped[self._view.name(index)] = image
                self._starts[index] = _UNREADABLE
            else:
                fresh[index] = image
                self._keep(index, image)
        chosen = chosen[self._starts[chosen] != _UNREADABLE]
        images = np.empty((len(chosen), *shape), dtype)
        for row, index in enumerate(chosen.tolist()):
            kept = self._starts[[index]]
            images[row] = fresh[index] if index in fresh else self._store.rows(kept, shape, dtype)
        return images, chosen

    def _keep(self, index: int, image: Pixels) -> None:
        if self._store.size + image.nbytes <= self._budget:
            try:
                self._starts[index] = self._store.append(image.data)
            except InputError:
                self._budget = 0  # A full disk makes the run slower, but does not end it.

    def _decoded(self, indices: list[int]) -> list[Pixels | str]:
        images, quickest = [], math.inf
        for index in indices[:2]:
            start = time.perf_counter()
            images.append(self._fitted_or_cause(index))
            quickest = min(quickest, time.perf_counter() - start)
        if quickest < _SECONDS_WORTH_THREADS:
            return images + [self._fitted_or_cause(index) for index in indices[2:]]
        with ThreadPoolExecutor(_THREADS) as pool:
            return images + list(pool.map(self._fitted_or_cause, indices[2:]))

    def _fitted_or_cause(self, index: int) -> Pixels | str:
        try:
            return fit(self._view.read(index), self.preprocessing)
        except InputError as error:
            return str(error).removeprefix(f"{self._view.name(index)} cannot be read: ")
