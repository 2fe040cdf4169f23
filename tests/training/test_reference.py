import numpy as np
import pytest
from toys import CLASSES, toy_images

from backstamp.data.dataset import UNLABELLED
from backstamp.training.reference import own_reference, student_reference
from backstamp.training.survey import Ranking


def test_a_class_that_always_leads_does_not_lead_in_the_reference():
    noise = np.random.default_rng(0).normal(size=(2000, 4)).astype(np.float32)
    ranking = Ranking.of(noise + np.array([5, 0, 0, 0], np.float32), 4)
    reference = own_reference(ranking)
    assert abs(reference[ranking.classes == 0].mean()) < 0.1
    by_rank = np.take_along_axis(noise, ranking.classes, axis=1)
    assert np.corrcoef(reference.ravel(), by_rank.ravel())[0, 1] > 0.8


def test_a_student_is_expected_to_favour_a_training_label_less(model):
    images, labels = toy_images(200)
    candidates = np.tile(np.arange(len(CLASSES)), (len(images), 1))
    known, unknown = (
        student_reference(model, images, each, candidates, np.random.default_rng(0), flips=False)
        for each in (labels, np.full(len(images), UNLABELLED))
    )
    change = known - unknown
    is_label = candidates == labels[:, None]
    assert change[is_label].mean() - change[~is_label].mean() == pytest.approx(-1, abs=0.05)
    assert (unknown.argmax(axis=1) == model.logits(images).argmax(axis=1)).mean() > 0.8


def test_unlikely_classes_do_not_make_an_image_look_decided():
    assert Ranking.of(np.array([[3, 2, 1.5, 1, -9, -20]], np.float32), 6).gaps.tolist() == [2]
    assert Ranking.of(np.array([[3, 2]], np.float32), 2).gaps.tolist() == [1]
