"""Commit to carriers, draw the coin and build the triggers."""

import secrets
from bisect import bisect_left
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from backstamp import limits, rdh
from backstamp.data.fitting import Pixels
from backstamp.data.hashing import image_sha256
from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError
from backstamp.marks.coin import PAYLOAD_OVERHEAD, Coin
from backstamp.marks.keys import PrivateKey, load_private_key, owner_id
from backstamp.marks.mark import Mark
from backstamp.marks.records import first_cause
from backstamp.marks.seal import Seal
from backstamp.marks.statement import (
    FORMAT,
    REFERENCE_LIMIT,
    REFERENCE_UNIT,
    CalibrationImage,
    Carrier,
    CodecName,
    Statement,
)

_SPARE_BYTES = 4  # Capacity varies a little with the payload's own bits.
_ROOMY_SHARE = 0.8  # With fewer carriers than this share of those wanted, the message is too long.
_MAX_STATEMENTS = 20
_TRIAL_CARRIERS = 16


@dataclass(frozen=True)
class Proposal:
    """Carriers to choose from, best first, and the calibration images."""

    classes: tuple[str, ...]
    preprocessing: Preprocessing
    wanted: int
    carriers: Pixels
    candidates: NDArray[np.int64]
    reference: NDArray[np.floating[Any]]
    calibration: Pixels
    calibration_labels: NDArray[np.int64]
    codec: CodecName = "prediction-error"
    least_payload: int = 0


def check_text(message: str, recipient: str | None) -> None:
    try:
        size = len(message.encode())
        (recipient or "").encode()
    except UnicodeEncodeError:
        raise InputError("The message and the recipient must be valid Unicode text.") from None
    if not message.strip():
        raise InputError("The message is empty. Say whose model this is.")
    if size > limits.MAX_MESSAGE_BYTES:
        raise InputError(f"The message has {size} bytes; the limit is {limits.MAX_MESSAGE_BYTES}.")
    if recipient is not None and not 0 < len(recipient.strip()) <= len(recipient) <= 256:
        raise InputError("The recipient's name must have 1 to 256 characters.")


def draw_mark(
    proposal: Proposal, key: PrivateKey, message: str, recipient: str | None = None
) -> Mark:
    """An unsealed mark on the best carriers that can hold the message."""
    check_text(message, recipient)
    key, needed = load_private_key(key), len(message.encode()) + PAYLOAD_OVERHEAD
    padding = max(0, proposal.least_payload - needed)
    calibration = _distinct(proposal.calibration)
    usable = {h: i for h, i in _distinct(proposal.carriers).items() if h not in calibration}
    for _ in range(_MAX_STATEMENTS):
        chosen = _roomy(proposal, usable, needed + padding)
        statement = _statement(
            proposal,
            chosen,
            calibration,
            owner=owner_id(key.public_key()),
            message=message,
            recipient=recipient,
            padding=padding,
        )
        statement_bytes = statement.model_dump_json().encode()
        if len(statement_bytes) > limits.MAX_STATEMENT_BYTES:
            raise InputError("A mark cannot hold so many or such long class names. Shorten them.")
        coin, carriers = Coin.of(statement_bytes), proposal.carriers[list(chosen.values())]
        try:
            triggers = build_triggers(statement, coin, carriers, range(len(carriers)))
        except rdh.CapacityError as error:
            # Nothing is dropped after a coin: this statement is given up whole, its labels unseen.
            del usable[list(chosen)[error.position or 0]]
            continue
        seal = Seal.over(statement_bytes, None, key)
        images = proposal.calibration[list(calibration.values())]
        return Mark(statement, statement_bytes, seal, coin, triggers, carriers, images)
    raise InputError("The message only just fits these images. Shorten it by a few bytes.")


def build_triggers(statement: Statement, coin: Coin, carriers: Pixels, indices: range) -> Pixels:
    message = statement.message.encode()
    payloads = [coin.payload(index, message, statement.padding) for index in indices]
    return rdh.hide_many(carriers, payloads, statement.codec)


def _distinct(images: Pixels) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, image in enumerate(images):
        positions.setdefault(image_sha256(image), position)
    return positions


def _roomy(proposal: Proposal, usable: dict[str, int], payload_bytes: int) -> dict[str, int]:
    """The first carriers with room for a payload of this size."""
    chosen: dict[str, int] = {}
    waiting, first = iter(usable.items()), min(proposal.wanted, _TRIAL_CARRIERS)
    while trial := list(islice(waiting, proposal.wanted - len(chosen) if chosen else first)):
        fitted = _fit(proposal, [position for _, position in trial], payload_bytes)
        chosen.update(entry for entry, fits in zip(trial, fitted, strict=True) if fits)
        if not chosen and len(trial) == _TRIAL_CARRIERS:
            break
    if len(chosen) < max(1, _ROOMY_SHARE * min(proposal.wanted, len(usable))):
        raise _too_long(proposal, list(usable.values())[:_TRIAL_CARRIERS], payload_bytes)
    return chosen


def _fit(proposal: Proposal, positions: list[int], payload_bytes: int) -> NDArray[np.bool_]:
    noise = np.random.default_rng(0)
    payloads = [noise.bytes(payload_bytes + _SPARE_BYTES) for _ in positions]
    return rdh.hide_where_possible(proposal.carriers[positions], payloads, proposal.codec)[1]


def _too_long(proposal: Proposal, sample: list[int], payload_bytes: int) -> InputError:
    def is_too_long(size: int) -> bool:
        return not sample or int((~_fit(proposal, sample, size)).sum()) > 1

    # A tenth below what nearly all of the sample holds, since other carriers hold a little less.
    longest = bisect_left(range(payload_bytes), True, key=is_too_long)
    fits = longest * 9 // 10 - PAYLOAD_OVERHEAD
    if fits < 1:
        return InputError("These images are too small or too noisy to hide any message in.")
    return InputError(
        f"The message is too long for these carriers: it takes {payload_bytes - PAYLOAD_OVERHEAD} "
        f"bytes, and {fits} bytes fit."
    )


def _statement(
    proposal: Proposal, chosen: dict[str, int], calibration: dict[str, int], **fields: Any
) -> Statement:
    reference = np.rint(proposal.reference * REFERENCE_UNIT).clip(-REFERENCE_LIMIT, REFERENCE_LIMIT)
    try:
        return Statement(
            format=FORMAT,
            scheme="paper" if proposal.candidates.shape[1] == 1 else "sealed",
            salt=secrets.token_hex(32),
            classes=proposal.classes,
            preprocessing=proposal.preprocessing,
            codec=proposal.codec,
            k=proposal.candidates.shape[1],
            carriers=tuple(
                Carrier(
                    sha256=digest,
                    candidates=proposal.candidates[position].tolist(),
                    reference=reference[position].astype(int).tolist(),
                )
                for digest, position in chosen.items()
            ),
            calibration=tuple(
                CalibrationImage(sha256=digest, label=int(proposal.calibration_labels[position]))
                for digest, position in calibration.items()
            ),
            **fields,
        )
    except ValidationError as error:
        raise InputError(f"A mark cannot be made: {first_cause(error)}.") from None
