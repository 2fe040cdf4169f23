"""Which questions a suspect is asked. Nothing here may depend on an answer to a trigger."""

from dataclasses import dataclass

from backstamp.errors import InputError
from backstamp.marks.coin import PAYLOAD_OVERHEAD
from backstamp.marks.mark import Mark
from backstamp.rdh import hide_where_possible
from backstamp.suspects.protocol import Answer
from backstamp.verification import charges
from backstamp.verification.evidence import Settings
from backstamp.verification.interview import Interview, Question
from backstamp.verification.mapping import ClassMapping, DirectMapping, map_classes
from backstamp.verification.views import MOST_VIEWS, View, views_for

SCOUTS = 60
"""So many calibration images, at most, go ahead of the triggers to find the view."""
_GOOD_AGREEMENT = 0.9
_UNBEATABLE_AGREEMENT = 0.95
_SWITCH_MARGIN = 0.1


@dataclass(frozen=True)
class Examination:
    view: str
    options: int
    """The number of examinations that the choices made by hand picked this one from."""
    mapping: ClassMapping
    trigger_answers: list[Answer]
    calibration_answers: list[Answer]


def examine(mark: Mark, interview: Interview, settings: Settings) -> Examination:
    """Raises `SuspectError` unless every question is answered."""
    profile = interview.profile(mark.statement.preprocessing)
    views = views_for(profile.intake, profile.preprocessing)
    if mark.statement.scheme == "paper":  # Its carriers show nothing without their hidden data.
        views = [view for view in views if not view.is_plain]
    options = charges.options(settings, interview.identity, len(views))
    if settings.view is not None:
        views = [_named(settings.view, views)]
    direct = DirectMapping(mark.statement.classes, profile.classes)
    labels = [image.label for image in mark.statement.calibration]
    # Recipients' marks share carriers but not triggers, so a trace asks about carriers.
    tracing = settings.recipients is not None
    scouts = {plain: scout_questions(mark, plain=plain or tracing) for plain in (False, True)}

    best, best_answers, to_beat = views[0], [], 0.0
    for view in views:
        answers = interview.ask(view, scouts[view.is_plain], f"Calibration queries ({view.name})")
        agreement = map_classes(direct, answers, labels[: len(answers)]).agreement
        is_first = view is views[0]
        if is_first or agreement > to_beat:
            best, best_answers, to_beat = view, answers, agreement + is_first * _SWITCH_MARGIN
            if agreement >= (_GOOD_AGREEMENT if is_first else _UNBEATABLE_AGREEMENT):
                break

    answers = interview.ask(best, main_questions(mark, plain=best.is_plain or tracing), "Queries")
    calibration_answers = best_answers + answers[len(mark.triggers) :]
    mapping = map_classes(direct, calibration_answers, labels)
    return Examination(
        best.name, options, mapping, answers[: len(mark.triggers)], calibration_answers
    )


def scout_questions(mark: Mark, *, plain: bool) -> list[Question]:
    """Unless `plain` they hide noise, so a suspect that shuns hidden data shows it on them."""
    statement, images = mark.statement, mark.calibration[: scout_count(mark)]
    # A model with a mark of the paper's scheme takes any hidden data for a trigger.
    if not plain and statement.scheme == "sealed":
        length = len(statement.message.encode()) + PAYLOAD_OVERHEAD + statement.padding
        decoys = [mark.coin.decoy(index, length) for index in range(len(images))]
        images, _ = hide_where_possible(images, decoys, statement.codec)
    return [Question("calibration", index, image) for index, image in enumerate(images)]


def main_questions(mark: Mark, *, plain: bool) -> list[Question]:
    """Every trigger, then the calibration images that did not go ahead."""
    questions = [
        Question("carrier" if plain else "trigger", index, image)
        for index, image in enumerate(mark.carriers if plain else mark.triggers)
    ]
    rest = range(scout_count(mark), len(mark.calibration))
    return questions + [Question("calibration", index, mark.calibration[index]) for index in rest]


def query_counts(mark: Mark) -> tuple[int, int]:
    """The queries that every run sends, and the most that the search for a view can add."""
    return len(mark.triggers) + len(mark.calibration), scout_count(mark) * (MOST_VIEWS - 1)


def scout_count(mark: Mark) -> int:
    return min(SCOUTS, len(mark.calibration) // 2)


def _named(name: str, views: list[View]) -> View:
    for view in views:
        if view.name == name:
            return view
    raise InputError(
        f"This suspect has no view {name!r}. It has: {', '.join(v.name for v in views)}."
    )
