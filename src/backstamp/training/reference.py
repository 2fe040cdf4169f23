"""Predict an unmarked suspect's scores on the carriers. The score test reads what is left over.

The prediction is committed before the coin, so a poor one costs bits and cannot invent any.
"""

import numpy as np

from backstamp.data.fitting import Pixels
from backstamp.models.classifier import Classifier
from backstamp.models.logits import evaluating
from backstamp.training.augment import shifted, to_inputs, to_unit
from backstamp.training.machine import in_batches, mixed_precision
from backstamp.training.survey import Integers, Ranking
from backstamp.verification.score_bits import Floats, without_class_biases

_VIEWS = 8
_MEMORISED_LEAD = 1.0  # In logits: how much more a model favours a label that it was trained on.


def own_reference(ranking: Ranking) -> Floats:
    """The test takes class biases out of the scores, and a reference must not put them back."""
    return without_class_biases(ranking.logits.astype(np.float64), ranking.classes)


def student_reference(
    classifier: Classifier,
    images: Pixels,
    labels: Integers,
    candidates: Integers,
    rng: np.random.Generator,
    *,
    flips: bool,
) -> Floats:
    """A distilled copy lacks the model's quirks on one view, and its memory of a label."""
    module, preprocessing, rows = classifier.module, classifier.preprocessing, []
    with evaluating(module), mixed_precision(module.device):
        for batch in in_batches(images):
            unit = to_unit(batch, preprocessing, module.device)
            views = (
                to_inputs(shifted(unit, rng, flips=flips), preprocessing) for _ in range(_VIEWS)
            )
            rows.append(np.mean([module(view).float().cpu().numpy() for view in views], axis=0))
    logits = np.take_along_axis(np.concatenate(rows), candidates, axis=1)
    memory = _MEMORISED_LEAD * (candidates == labels[:, None])
    return without_class_biases(logits - memory, candidates)
