"""Open a mark file: restore every carrier, rebuild every trigger and demand equal pixels."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from backstamp import rdh
from backstamp.data.fitting import Pixels
from backstamp.data.hashing import image_sha256
from backstamp.data.images import decode_png
from backstamp.errors import InputError, InvalidMarkError
from backstamp.files import StrPath
from backstamp.marks.archive import Folder, MarkArchive, image_name, open_archive
from backstamp.marks.coin import Coin
from backstamp.marks.commitment import Commitment
from backstamp.marks.drawing import build_triggers
from backstamp.marks.keys import PublicKey, load_public_key, owner_id
from backstamp.marks.mark import Mark
from backstamp.marks.statement import Statement, image_bytes

MarkSource = StrPath | Mark
_CHUNK_BYTES = 8 << 20  # A false mark fails on its first chunk, before it can fill the memory.


def open_mark(source: MarkSource, owner: PublicKey | None = None) -> Mark:
    """Read and check a mark. Raises `InvalidMarkError` if it is damaged, altered or not `owner`'s.

    Without `owner` the mark is checked against the key that it names, which shows that it is
    whole but not whose it is.
    """
    signer = None if owner is None else owner_id(load_public_key(owner))
    if isinstance(source, Mark):
        source.require_owner(signer)
        return source
    with open_archive(Path(source)) as archive, ThreadPoolExecutor(1) as pool:
        commitment = Commitment.read(archive, signer)
        # The coin is slow on purpose, so the first images are decoded meanwhile.
        statement, coin = commitment.statement, pool.submit(Coin.of, commitment.statement_bytes)
        triggers, carriers = _checked_triggers(archive, statement, coin)
        calibration = _checked_calibration(archive, statement)
    return Mark(
        statement,
        commitment.statement_bytes,
        commitment.seal,
        coin.result(),
        triggers,
        carriers,
        calibration,
    )


def _checked_triggers(
    archive: MarkArchive, statement: Statement, coin: Future[Coin]
) -> tuple[Pixels, Pixels]:
    count, step = len(statement.carriers), _CHUNK_BYTES // image_bytes(statement.preprocessing) + 1
    triggers, carriers = [], []
    for start in range(0, count, step):
        indices = range(start, min(start + step, count))
        triggers.append(np.stack([_image(archive, "triggers", i, statement) for i in indices]))
        carriers.append(_restored(triggers[-1], indices, statement, coin.result()))
    return np.concatenate(triggers), np.concatenate(carriers)


def _restored(triggers: Pixels, indices: range, statement: Statement, coin: Coin) -> Pixels:
    try:
        payloads, carriers = rdh.reveal_many(triggers, statement.codec)
        for index, payload, carrier in zip(indices, payloads, carriers, strict=True):
            if image_sha256(carrier) != statement.carriers[index].sha256:
                raise _altered(index, "does not restore to its carrier in the statement")
            if coin.message(index, payload, statement.padding) != statement.message.encode():
                raise _altered(index, "does not hold the statement's message")
        rebuilt = build_triggers(statement, coin, carriers, indices)
    except (rdh.NotStegoError, rdh.CapacityError) as error:
        cause = "holds no intact payload: it was edited, scaled or saved in a lossy format"
        raise _altered(indices[error.position or 0], cause) from None
    for index, stored, expected in zip(indices, triggers, rebuilt, strict=True):
        if not np.array_equal(stored, expected):
            raise _altered(index, "is not the trigger that the statement gives")
    return carriers


def _checked_calibration(archive: MarkArchive, statement: Statement) -> Pixels:
    images = []
    for index, entry in enumerate(statement.calibration):
        images.append(_image(archive, "calibration", index, statement))
        if image_sha256(images[-1]) != entry.sha256:
            raise InvalidMarkError(f"Calibration image {index} is not the one in the statement.")
    return np.stack(images)


def _image(archive: MarkArchive, folder: Folder, index: int, statement: Statement) -> Pixels:
    preprocessing = statement.preprocessing
    data = archive.image(folder, index, image_bytes(preprocessing))
    try:
        return decode_png(data, preprocessing.shape, preprocessing.depth)
    except InputError as error:
        raise InvalidMarkError(
            f"{image_name(folder, index)} in the mark is unusable. {error}"
        ) from None


def _altered(index: int, cause: str) -> InvalidMarkError:
    return InvalidMarkError(f"Trigger {index} {cause}.")
