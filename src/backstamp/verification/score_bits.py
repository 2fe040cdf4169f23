"""Evidence from a suspect's scores, which lean towards the labels long after its answers stop.

The scores become a weight for each candidate without a look at the labels. For a model that never
learned from the mark, each label is then a fair draw among its trigger's weights, whatever those
are, and Chernoff's inequality bounds the chance of their sum. No distribution is assumed.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_CLIP = 6.0
_BIAS_PRIOR = 10
_REFUSAL_WEIGHT = 2.0
_TILTS = 2.0 ** (np.arange(-32, 25) / 4)
_ROUNDING_ALLOWANCE = 1e-6


def candidate_weights(scores: Floats, candidates: Integers, reference: Floats) -> Floats:
    """What is left of log-scale `scores` after class biases and the unmarked model's leanings."""
    if not len(scores):
        return scores
    weights = _centred(scores.clip(-1e100, 1e100))
    if (sizes := np.abs(weights[weights != 0])).size == 0:
        return weights
    # A few wild scores would otherwise drown the rest.
    typical = np.median(sizes)
    weights = weights.clip(-_CLIP * typical, _CLIP * typical) / typical
    weights, reference = without_class_biases(weights, candidates), _centred(reference)
    if reference.any():
        weights -= reference * (weights * reference).sum() / (reference**2).sum()
    spread = weights.std()
    return weights / spread if spread > 1e-9 else np.zeros_like(weights)


def without_class_biases(scores: Floats, candidates: Integers) -> Floats:
    """Centred `scores`, less what each class gets on any image."""
    scores = _centred(scores)
    totals = np.bincount(candidates.ravel(), scores.ravel())
    biases = totals / (np.bincount(candidates.ravel()) + _BIAS_PRIOR)
    return _centred(scores - biases[candidates])


class ScoreTest:
    """Chernoff's bound on a sum of one fair draw from each row of `weights`.

    A refusal counts as a trigger whose whole weight lay on a wrong candidate.
    """

    def __init__(self, weights: Floats, refusals: int) -> None:
        refused = np.zeros((refusals, weights.shape[1]))
        refused[:, 0] = _REFUSAL_WEIGHT
        rows = np.concatenate([weights, refused])
        tops = rows.max(axis=1, keepdims=True)
        self._weights, self._highest = weights, tops.sum()
        self._log_moments = np.array(
            [np.log(np.exp(tilt * (rows - tops)).mean(axis=1)).sum() for tilt in _TILTS]
        )

    def bits(self, choices: Integers) -> float:
        """A lower bound on -log2 of the chance that fair draws sum as high as `choices` do."""
        shortfall = self._weights[np.arange(len(choices)), choices].sum() - self._highest
        nats = (_TILTS * shortfall - self._log_moments).max()
        return max(0.0, float(nats / np.log(2)) - _ROUNDING_ALLOWANCE)


def _centred(values: Floats) -> Floats:
    # Equal values must give exact zeros: rounding noise would pass for a typical size.
    values = values - values[:, :1]
    centred: Floats = values - values.mean(axis=1, keepdims=True)
    return centred
