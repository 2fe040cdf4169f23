"""The one place where a suspect's raw outputs become answers.

An answer depends on its own reply alone, never on other replies. So batches, order and resuming
cannot change it, and no reading is ever fitted to the answers to triggers.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backstamp.errors import SuspectError
from backstamp.limits import MAX_CLASSES
from backstamp.suspects.fields import (
    Meaning,
    choose,
    is_ranked_classes,
    is_record,
    label_and_score,
    meaning_of_name,
)
from backstamp.suspects.protocol import Answer, ClassKey
from backstamp.suspects.settings import ApiSettings
from backstamp.suspects.values import array_of, key_of, rows_of, unreadable

REFUSAL = Answer(top=None)

# An impossible class is put this far below the least likely other one: e^-100 is as good as 0.
_IMPOSSIBLE_GAP = 100.0
_MAX_DEPTH = 8


@dataclass(frozen=True)
class Reader:
    """Reads outputs. `meanings` says, by output name, what a lone number from that output is."""

    output: str | None = None
    meaning: Meaning | None = None
    meanings: Mapping[str, Meaning] = field(default_factory=dict)

    @classmethod
    def from_settings(cls, api: ApiSettings) -> Reader:
        return cls(api.output, api.single_score)

    def batch(self, outputs: Mapping[str, Any], count: int) -> list[Answer]:
        """The answers in named outputs, each flat or nested, that cover `count` images."""
        rows = {name: rows_of(values, count) for name, values in outputs.items()}
        usable = {name: split for name, split in rows.items() if split is not None}
        if not usable:
            raise SuspectError(
                f"No output of the suspect holds one answer for each of {count} images."
            )
        names = self._choose({name: split[0] for name, split in usable.items()})
        return [
            self._read_chosen({name: usable[name][place] for name in names}, 0)
            for place in range(count)
        ]

    def one(self, value: Any, depth: int = 0) -> Answer:
        """The answer in whatever was returned for one image."""
        if depth > _MAX_DEPTH:
            raise SuspectError("The suspect's answer is nested too deeply to be a classification.")
        if value is None:
            return REFUSAL
        if isinstance(value, Answer):
            return value
        if isinstance(value, Mapping):
            return self._mapping(value, depth + 1)
        if isinstance(value, list | tuple):
            if len(value) == 1:
                return self.one(value[0], depth + 1)
            if value and all(isinstance(item, Mapping) for item in value):
                return self._ranking([label_and_score(item) for item in value])
            if value and all(_is_pair(item) for item in value):
                return self._ranking(value)
        values = array_of(value)
        if values.size == 0:
            return REFUSAL
        if values.dtype.kind in "US":
            return Answer(top=key_of(values.flat[0]) or None)
        if values.size > MAX_CLASSES or values.size != max(values.shape, default=1):
            raise SuspectError(
                f"The suspect answered one image with an array of shape {values.shape}, not with "
                "one score for each class. If it has several outputs, name one with --output."
            )
        return self._lone(values.item()) if values.size == 1 else _scored(values.ravel())

    def _mapping(self, value: Mapping[Any, Any], depth: int) -> Answer:
        if self.output in value or is_record(value):
            named = {str(name): item for name, item in value.items()}
            return self._read_chosen({name: named[name] for name in self._choose(named)}, depth)
        return self._ranking(list(value.items()))

    def _choose(self, outputs: Mapping[str, Any]) -> list[str]:
        if self.output is not None:
            if self.output not in outputs:
                known = ", ".join(map(repr, list(outputs)[:10]))
                raise SuspectError(f"The suspect has no output {self.output!r}. It has {known}.")
            return [self.output]
        return choose(outputs)

    def _read_chosen(self, outputs: Mapping[str, Any], depth: int) -> Answer:
        if len(outputs) == 2:
            labels, scores = outputs.values()
            if labels is None or scores is None:
                return self.one(labels, depth)
            return self._ranking(
                list(zip(array_of(labels).flat, array_of(scores).flat, strict=True))
            )
        ((name, value),) = outputs.items()
        if is_ranked_classes(name, value):
            return Answer(top=key_of(array_of(value).flat[0]))
        meaning = self.meaning or self.meanings.get(name) or meaning_of_name(name)
        return replace(self, output=None, meaning=meaning).one(value, depth)

    def _ranking(self, pairs: Sequence[Sequence[Any]]) -> Answer:
        if not pairs:
            return REFUSAL
        scores = array_of([score for _, score in pairs])
        if scores.dtype.kind in "US" or scores.size != len(pairs) or scores.size > MAX_CLASSES:
            raise unreadable()
        return _scored(scores.ravel(), tuple(key_of(key) for key, _ in pairs))

    def _lone(self, number: float) -> Answer:
        if not math.isfinite(number):
            return REFUSAL
        if self.meaning == "logit":
            return _scored(np.array([0.0, number]))
        whole = isinstance(number, int) or (number >= 2 and number.is_integer())
        if self.meaning == "index" or (whole and self.meaning is None):
            return Answer(top=int(number)) if 0 <= number < MAX_CLASSES else REFUSAL
        # Where nothing says which it is, this also reads a logit rightly, except from 0 to 0.5.
        return _scored(np.array([1 - number, number]))


def _scored(values: NDArray[Any], keys: tuple[ClassKey, ...] = ()) -> Answer:
    scores = values.astype(np.float64)
    best = int(scores.argmax())  # The first NaN, where there is one.
    if not math.isfinite(scores[best]):
        return REFUSAL
    if scores.min() == -math.inf:
        lowest = float(scores[scores > -math.inf].min())
        scores = np.maximum(scores, lowest - _IMPOSSIBLE_GAP)
    return Answer(top=keys[best] if keys else best, scores=tuple(scores.tolist()), keys=keys)


def _is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str | int)
