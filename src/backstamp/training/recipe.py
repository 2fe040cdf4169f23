"""The settings of a marking run, chosen from the model and the data so that nobody has to."""

import math
from dataclasses import dataclass, replace
from typing import Self

from backstamp import limits
from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError
from backstamp.marks.statement import image_bytes
from backstamp.training.loop import Schedule, batch_norms
from backstamp.training.material import Material
from backstamp.verification.verdict import PROVEN_BITS

STRENGTHS = (0.25, 8.0)
TRIGGER_WEIGHT = 0.15
_USUAL_CANDIDATES, _MOST_CANDIDATES = 4, 6
_PLENTY_OF_IMAGES = 20_000
_LEAST_CAPACITY, _USUAL_CAPACITY = 2 * PROVEN_BITS, 400
_MOST_TRIGGERS, _IMAGES_PER_TRIGGER = 1000, 40
_USUAL_MARK_BYTES = 48 << 20
_SMALL_PIXELS = 64 * 64


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule
    clean_batch: int
    trigger_batch: int
    trigger_weight: float
    teacher_share: float
    learned_goal: float
    retreat: float = 0.0
    """At most this share of the way back to the original weights is taken at the end."""
    mirrors_teacher: bool = False
    """Imitate the original's mean over an image and its mirror image, which is more accurate."""

    def bolder(self) -> Self:
        """For a second try, after the triggers were not learned."""
        schedule = replace(
            self.schedule, rate=3 * self.schedule.rate, steps=self.schedule.steps * 3 // 2
        )
        return replace(self, schedule=schedule, trigger_weight=2 * self.trigger_weight)

    def gentler(self) -> Self:
        """For a second try, after too much accuracy was lost."""
        schedule = replace(self.schedule, rate=self.schedule.rate / 4)
        return replace(
            self,
            schedule=schedule,
            trigger_weight=self.trigger_weight / 2,
            learned_goal=0.7 * self.learned_goal,
        )


def candidate_count(material: Material) -> int:
    wanted = _MOST_CANDIDATES if _bears_more(material) else _USUAL_CANDIDATES
    return min(wanted, len(material.classes))


def trigger_count(
    images: int, k: int, preprocessing: Preprocessing, asked: int | None = None
) -> int:
    """More triggers survive more, and a large data set can bear more of them."""
    if asked is not None:
        require_provable(asked, k)
        if (
            asked > limits.MAX_TRIGGERS
            or asked * image_bytes(preprocessing) > limits.MAX_MARK_PIXEL_BYTES
        ):
            raise InputError(
                f"A mark holds at most {limits.MAX_TRIGGERS} triggers and "
                f"{limits.MAX_MARK_PIXEL_BYTES >> 20} MiB of pixels. Ask for fewer."
            )
        return asked
    most = min(_MOST_TRIGGERS, _USUAL_MARK_BYTES // image_bytes(preprocessing))
    return max(math.ceil(_USUAL_CAPACITY / math.log2(k)), min(most, images // _IMAGES_PER_TRIGGER))


def require_provable(triggers: int, k: int) -> None:
    needed = math.ceil(_LEAST_CAPACITY / math.log2(k))
    if triggers < needed:
        raise InputError(
            f"A proof is out of reach with {triggers} triggers of {k} candidates each. "
            f"It takes at least {needed}."
        )


def require_strength(strength: float) -> None:
    if not STRENGTHS[0] <= strength <= STRENGTHS[1]:
        raise InputError(f"The strength must lie between {STRENGTHS[0]} and {STRENGTHS[1]}.")


def is_small(preprocessing: Preprocessing) -> bool:
    return preprocessing.height * preprocessing.width <= _SMALL_PIXELS


def choose_recipe(material: Material, triggers: int, strength: float) -> Recipe:
    small = is_small(material.classifier.preprocessing)
    clean_batch, trigger_batch, showings, least = (104, 24, 20, 400) if small else (24, 16, 12, 0)
    steps = math.ceil(max(least, triggers * showings / trigger_batch) * math.sqrt(strength))
    trains_norms = material.covers_classes and bool(batch_norms(material.classifier.module))
    if not trains_norms:
        # Nothing renormalises the activations, so large steps would derail the model.
        schedule = Schedule(steps, 5e-5, "adamw", 0.0, freezes_norms=True)
    elif small:
        schedule = Schedule(steps, 0.04 if _bears_more(material) else 0.02)
    else:
        # A lower rate costs more: the triggers lag, and their weight rises to its limit.
        schedule = Schedule(steps, 4e-4, "adamw", 0.0)
    capacity = triggers * math.log2(candidate_count(material))
    mirrors_teacher = small and material.flips and material.covers_classes
    teacher_share = 0.7 if mirrors_teacher else 0.5 if trains_norms and not small else 0.8
    return Recipe(
        schedule,
        clean_batch,
        trigger_batch,
        trigger_weight=TRIGGER_WEIGHT * strength,
        teacher_share=teacher_share if material.covers_classes else 1.0,
        learned_goal=min(0.85, _USUAL_CAPACITY / capacity),
        retreat=(0.1 if small else 0.35) / max(1, strength**2),
        mirrors_teacher=mirrors_teacher,
    )


def _bears_more(material: Material) -> bool:
    """Unlikelier labels and larger steps reach a distilled copy. Only much data repairs them."""
    return is_small(material.classifier.preprocessing) and len(material.train) >= _PLENTY_OF_IMAGES
