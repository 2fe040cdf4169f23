"""Make a mark, with or without a model to choose its carriers."""

import hashlib
import secrets
from dataclasses import replace

import numpy as np

from backstamp.data.dataset import UNLABELLED, Dataset, relabelled
from backstamp.data.loading import Loader
from backstamp.data.opening import open_dataset
from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError
from backstamp.marks.drawing import check_text, draw_mark
from backstamp.marks.keys import PrivateKey, load_private_key
from backstamp.marks.mark import Mark
from backstamp.marks.statement import Scheme
from backstamp.models.classifier import Overrides
from backstamp.models.loading import ModelSource, load_classifier
from backstamp.progress import Progress, silent
from backstamp.text import listed
from backstamp.training.carriers import (
    Selection,
    blended_carriers,
    paper_carriers,
    undecided_carriers,
)
from backstamp.training.machine import place
from backstamp.training.material import Material, loaders_for, measured_preprocessing, prepare
from backstamp.training.recipe import candidate_count, require_provable, trigger_count
from backstamp.training.team import Team

_PAPER_SHARE = 0.01


def create(
    data: object,
    *,
    key: PrivateKey,
    message: str,
    model: ModelSource | None = None,
    scheme: Scheme = "sealed",
    recipient: str | None = None,
    carriers: object = None,
    triggers: int | None = None,
    target: str | None = None,
    preprocessing: Overrides = None,
    progress: Progress = silent,
) -> Mark:
    """An unsealed mark for `train` or for your own loop. Save it before you train on it.

    With a trained `model` the carriers are images that leave it undecided. Without one they are
    blends of two labelled images, and `preprocessing` says what input the model will take; by
    default it is measured from the data. `carriers` names other images to make them from.
    """
    key = load_private_key(key)
    check_text(message, recipient)
    if target is not None and scheme != "paper":
        raise InputError("Only the paper scheme has a target class.")
    rng = np.random.default_rng(selection_seed(key, recipient))
    if model is None:
        dataset = open_dataset(data)
        classes = dataset.classes
        loader, _ = loaders_for(dataset, measured_preprocessing(dataset, preprocessing))
    else:
        classifier = load_classifier(model, preprocessing=preprocessing).copy()
        place(classifier.module, Team().device)
        material = prepare(classifier, data)
        classes, loader = material.classes, material.train
    if model is not None and scheme == "sealed":
        selection = select_carriers(material, carriers, triggers, rng, progress)
    elif carriers is not None:
        raise InputError("Separate carriers need the sealed scheme, and a model to judge them.")
    elif scheme == "paper":
        wanted = max(1, round(_PAPER_SHARE * len(loader)) if triggers is None else triggers)
        selection = paper_carriers(loader, classes, wanted, _class_index(target, classes), rng)
    else:
        wanted = trigger_count(len(loader), 2, loader.preprocessing, triggers)
        selection = blended_carriers(loader, classes, wanted, rng)
    return drawn(selection, key, message, recipient)


def selection_seed(key: PrivateKey, recipient: str | None) -> int:
    """Copies for recipients share their carriers. Any other mark gets new ones."""
    if recipient is None:
        return secrets.randbits(128)
    secret = load_private_key(key).private_bytes_raw()
    return int.from_bytes(
        hashlib.blake2b(b"backstamp carriers", key=secret, digest_size=16).digest()
    )


def select_carriers(
    material: Material,
    carriers: object,
    triggers: int | None,
    rng: np.random.Generator,
    progress: Progress,
) -> Selection:
    classifier, k = material.classifier, candidate_count(material)
    wanted = trigger_count(len(material.train), k, classifier.preprocessing, triggers)
    loader = (
        material.train
        if carriers is None
        else _unlabelled(open_dataset(carriers), classifier.preprocessing)
    )
    selection = undecided_carriers(material, loader, wanted, k, rng, progress)
    material.train.skipped.update(loader.skipped)
    return selection if carriers is None else replace(selection, withdrawn=selection.withdrawn[:0])


def drawn(selection: Selection, key: PrivateKey, message: str, recipient: str | None) -> Mark:
    mark = draw_mark(selection.proposal, key, message, recipient)
    if mark.statement.scheme == "sealed":
        require_provable(len(mark.triggers), mark.statement.k)
    return mark


def _unlabelled(dataset: Dataset, preprocessing: Preprocessing) -> Loader:
    return Loader(relabelled(dataset.train, [UNLABELLED] * len(dataset.classes)), preprocessing)


def _class_index(name: str | None, classes: tuple[str, ...]) -> int:
    if name is not None and name not in classes:
        raise InputError(f"The target {name!r} is not one of the classes: {listed(classes)}.")
    return 0 if name is None else classes.index(name)
