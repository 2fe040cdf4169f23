"""The stress test on real models: defaults, rival schemes, other strengths, and flowers."""

from dataclasses import replace

import numpy as np
import originals
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from harness import MESSAGE, Bench, print_table

import backstamp
from backstamp.data.loading import Loader
from backstamp.data.opening import open_dataset
from backstamp.files import new_folder
from backstamp.marks.drawing import Proposal, draw_mark
from backstamp.report.stress_page import stress_rows
from backstamp.training.accuracy import cost_of, predict
from backstamp.training.feeds import TriggerSet
from backstamp.training.marking import fine_tune
from backstamp.training.material import prepare, without_carriers
from backstamp.training.recipe import choose_recipe
from backstamp.training.team import Team

ON_INPUTS = ("jpeg-50", "rescale-0.75")
COMPARED = (*ON_INPUTS, "prune-0.7", "tune-all-0.05", "tune-gan", "distil-*-same")


def default_mark(bench):
    return bench.protect("theft-default", *originals.cifar10_40k(bench))


def stressed(bench, name, mark, model, attacks, cost):
    result = backstamp.stress(
        *(mark, model, bench.work / "owner.npz"),
        out=bench.work / name / "stress",
        attacks=attacks,
        thief_data=bench.work / "thief.npz",
        other_task=bench.data / "cifar100",
        independent=originals.cifar10(bench)[0],
    )
    show(name, result, cost)


def show(name, result, cost):
    print(
        f"{name}: marking cost {cost['accuracy_cost']:.2f} ± {cost['accuracy_noise']:.2f} points\n"
    )
    header, *rows = stress_rows(result)
    print_table(header, rows)


def defaults(bench):
    marked = default_mark(bench)
    stressed(bench, "theft-default", marked.mark, marked.model, ["*"], marked.protection)


def at_strength(strength):
    def measure(bench):
        name = f"theft-strength-{strength:g}"
        options = ("--strength", strength, "--budget", 5)
        marked = bench.protect(name, *originals.cifar10_40k(bench), *options)
        stressed(bench, name, marked.mark, marked.model, COMPARED, marked.protection)

    return measure


def rival(name, make_mark):
    """Another kind of mark, put into the same model by the default recipe and judged alike."""

    def measure(bench):
        original, data = originals.cifar10_40k(bench)
        ours = backstamp.open_mark(default_mark(bench).mark)
        mark_path, out = bench.work / name / "model.mark", bench.work / name / "marked"

        def embed():
            material = prepare(backstamp.load_classifier(original), data)
            if not mark_path.exists():
                make_mark(bench, ours, material, data).save(mark_path)
            mark, everything = backstamp.open_mark(mark_path), np.arange(len(material.train))
            withdrawn = np.setdiff1d(everything, without_carriers(material.train, everything, mark))
            recipe = choose_recipe(material, len(ours.triggers), 1.0)
            if mark.statement.scheme == "paper":
                recipe = replace(recipe, learned_goal=0)
            marked = fine_tune(
                material, TriggerSet.of(mark), withdrawn, recipe, seed=0, team=Team()
            )
            with new_folder(out) as draft:
                marked.save(draft)
            before, after = (predict(m, material.held_out) for m in (material.classifier, marked))
            return cost_of(before, after).model_dump()

        stressed(bench, name, mark_path, out, COMPARED, bench.once(name, embed))

    return measure


def adi_mark(bench, ours, material, _data):
    """Adi et al. 2018: unrelated images, each with any label. It gets our score test too."""
    statement, count = ours.statement, len(ours.triggers)
    flowers = Loader(open_dataset(bench.data / "flowers").train, statement.preprocessing)
    images = flowers.load(np.random.default_rng(0).permutation(len(flowers))[: 2 * count]).images
    candidates = np.tile(np.arange(len(statement.classes)), (len(images), 1))
    labels = np.array([image.label for image in statement.calibration])
    proposal = Proposal(
        *(statement.classes, statement.preprocessing, count, images, candidates),
        *(material.classifier.logits(images), ours.calibration, labels),
    )
    return draw_mark(proposal, Ed25519PrivateKey.generate(), MESSAGE)


def paper_mark(_bench, _ours, material, data):
    key, model = Ed25519PrivateKey.generate(), material.classifier
    return backstamp.create(data, key=key, message=MESSAGE, model=model, scheme="paper")


def flowers(bench):
    original, data = originals.flowers_resnet18(bench)
    marked, out = bench.protect("flowers-key0", original, data), bench.work / "flowers-key0/stress"
    attacks = (*ON_INPUTS, "crop-0.875", "flip", "prune-0.5", "quantise-4", "tune-all-0.01")
    show(
        "flowers",
        backstamp.stress(marked.mark, marked.model, data, out=out, attacks=attacks),
        marked.protection,
    )


PARTS = {
    "defaults": defaults,
    "adi": rival("theft-adi", adi_mark),
    "paper": rival("theft-paper", paper_mark),
    "strength-2": at_strength(2),
    "flowers": flowers,
}

if __name__ == "__main__":
    chosen = Bench.from_arguments(__doc__, PARTS)
    for part in chosen.parts:
        PARTS[part](chosen)
