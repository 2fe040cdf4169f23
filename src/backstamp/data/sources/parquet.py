"""Parquet as the Hugging Face hub stores image data sets."""

import json
import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backstamp.data.classes import from_splits
from backstamp.data.dataset import UNLABELLED, Dataset
from backstamp.data.fitting import Pixels
from backstamp.data.images import read_image
from backstamp.data.labels import LABEL_COLUMNS, SPLIT_NAMES, encode_labels, find_name
from backstamp.data.storage import Store, cache_budget
from backstamp.errors import InputError

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    raise InputError('Parquet needs an extra: pip install ".[parquet]"') from error

_ROWS_AT_ONCE = 16


@dataclass(frozen=True)
class _RowGroup:
    path: Path
    column: str
    number: int
    rows: int
    first_row: int

    def images(self) -> Iterator[bytes]:
        """Each row's image file, a few at a time: one group may hold a whole data set."""
        with pq.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file:
            batches = file.iter_batches(_ROWS_AT_ONCE, [self.number], [self.column], False)
            for batch in batches:
                for cell in batch.column(0).to_pylist():
                    yield self._bytes(cell) if isinstance(cell, dict) else cell or b""

    def _bytes(self, cell: dict[str, Any]) -> bytes:
        if cell["bytes"] or not cell.get("path"):
            return cell["bytes"] or b""
        beside = self.path.parent / str(cell["path"])
        return beside.read_bytes() if beside.is_file() else b""


class ParquetSplit:
    """Parquet cannot be read by row, so a row group is copied to a temporary file on first use."""

    def __init__(self, groups: list[_RowGroup], labels: NDArray[np.int64]) -> None:
        self.labels = labels
        self._groups = groups
        self._firsts = np.cumsum([0, *(group.rows for group in groups)])
        self._budget = cache_budget()
        self._start_cache()

    def __len__(self) -> int:
        return len(self.labels)

    def read(self, index: int) -> Pixels:
        try:
            return read_image(self._file(range(len(self))[index]))
        except (InputError, pa.ArrowException, OSError) as error:
            cause = str(error).removeprefix("The image cannot be read: ")
            raise InputError(f"{self.name(index)} cannot be read: {cause}") from error

    def name(self, index: int) -> str:
        group, row = self._place(range(len(self))[index])
        return f"{group.path}[{group.first_row + row}]"

    def _start_cache(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._store = Store()
        self._spans = np.full((len(self), 2), -1, np.int64)

    def _place(self, index: int) -> tuple[_RowGroup, int]:
        number = int(np.searchsorted(self._firsts, index, "right")) - 1
        return self._groups[number], index - int(self._firsts[number])

    def _file(self, index: int) -> bytes:
        if self._process != os.getpid():  # A forked worker must not write to its parent's file.
            self._start_cache()
        group, row = self._place(index)
        with self._lock:
            if self._spans[index, 0] < 0 and self._store.size < self._budget:
                for at, data in enumerate(group.images(), index - row):
                    if self._store.size >= self._budget:
                        break
                    if self._spans[at, 0] < 0:
                        self._spans[at] = self._store.append(data) if data else 0, len(data)
            start, size = self._spans[index].tolist()
        if start < 0:
            return next(islice(group.images(), row, None), b"")
        return self._store.read(start, size)


def open_parquet(files: list[Path], root: Path) -> Dataset:
    """`files` under `root`, whose names or folders say which split each belongs to."""
    by_split = defaultdict(list)
    for file in files:
        words = re.split(r"[^a-z]+", str(file.relative_to(root)).lower())
        by_split[next((word for word in reversed(words) if word in SPLIT_NAMES), "")].append(file)
    unnamed = by_split.pop("", [])
    if not by_split.keys() & {"train", "training"} and unnamed:
        by_split["train"] = unnamed
    for members in by_split.values():
        if len(folders := sorted({str(file.parent) for file in members})) > 1:
            raise InputError(f"{root} holds several data sets. Choose one: {', '.join(folders)}")
    return from_splits({split: _open_split(members) for split, members in by_split.items()})


def _open_split(files: list[Path]) -> Dataset:
    groups: list[_RowGroup] = []
    values: list[Any] = []
    names = None
    for path in files:
        try:
            with pq.ParquetFile(path) as file:
                image, label, own_names = _columns(file.schema_arrow, path)
                if names and own_names and own_names != names:
                    raise InputError(f"{path} has other class names than {files[0]}.")
                names = names or own_names
                first = 0
                for number in range(file.num_row_groups):
                    rows = file.metadata.row_group(number).num_rows
                    groups.append(_RowGroup(path.absolute(), image, number, rows, first))
                    first += rows
                values += (
                    file.read([label]).column(0).to_pylist() if label else [UNLABELLED] * first
                )
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} is damaged or not a parquet file: {error}") from error
    classes, labels = encode_labels(values, names, str(files[0]))
    return Dataset(classes, ParquetSplit(groups, labels))


def _columns(schema: Any, path: Path) -> tuple[str, str | None, list[str] | None]:
    """The image column, the label column and the class names."""
    images = [field.name for field in schema if _holds_files(field.type)]
    if not images:
        raise InputError(f"{path} has no column of image files, only {', '.join(schema.names)}.")
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        names = {
            column: [str(name) for name in feature["names"]]
            for column, feature in features.items()
            if "names" in feature and column in schema.names
        }
    except KeyError, ValueError, TypeError, AttributeError:
        names = {}
    label = find_name(schema.names, LABEL_COLUMNS) or next(iter(names), None)
    if len(names) > 1 and not find_name(schema.names, LABEL_COLUMNS):
        raise InputError(f"{path} has several labels ({', '.join(names)}). Call one of them label.")
    return find_name(images, ("image", "img")) or images[0], label, names.get(label or "")


def _holds_files(kind: Any) -> bool:
    if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
        return True
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))
