"""Tables 2 and 3: what triggers look like, and what comes back out of them. No model is needed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from backstamp import rdh
from backstamp.data.fitting import Pixels
from backstamp.data.hashing import image_sha256
from backstamp.data.images import decode_png, encode_png
from backstamp.data.loading import Loader
from backstamp.experiments.paper.backdoors import backdoors
from backstamp.experiments.paper.bench import MESSAGE, Bench
from backstamp.experiments.paper.hardware import this_hardware
from backstamp.experiments.paper.plan import SCHEMES
from backstamp.experiments.paper.records import Compared, Decoded, Method
from backstamp.marks.mark import Mark
from backstamp.marks.statement import Scheme
from backstamp.progress import Progress, silent
from backstamp.training.carriers import blended_carriers, paper_carriers
from backstamp.training.creating import drawn
from backstamp.training.material import measured_preprocessing


@dataclass(frozen=True)
class Specimen:
    """A mark, beside its carriers as read afresh from the data set."""

    mark: Mark
    originals: Pixels

    @classmethod
    def of(cls, bench: Bench, scheme: Scheme) -> Self:
        """As `create` makes it, but with seeded carriers whose place in the data is known."""
        data, rng = bench.data, np.random.default_rng(bench.size.seed)
        loader, count = Loader(data.train, measured_preprocessing(data)), bench.triggers(scheme)
        if scheme == "paper":
            selection = paper_carriers(loader, data.classes, count, 0, rng)
            sources = selection.withdrawn[:, None]
        else:
            selection = blended_carriers(loader, data.classes, count, rng)
            assert selection.pairs is not None
            sources = selection.pairs
        mark = drawn(selection, Ed25519PrivateKey.generate(), MESSAGE, None)
        read = np.array([[data.train.read(int(index)) for index in row] for row in sources])
        images = np.rint(read.mean(axis=1)).astype(read.dtype)
        # Some proposed carriers had no room for the payload, and are not in the mark.
        place = {image_sha256(image): at for at, image in enumerate(selection.proposal.carriers)}
        return cls(mark, images[[place[carrier.sha256] for carrier in mark.statement.carriers]])

    def measured(
        self, triggers: Pixels, undone: Pixels | None = None, progress: Progress = silent
    ) -> Method:
        """Each trigger is decoded alone, from a PNG, so that a failure is counted and not raised.

        `undone` is what a method's own inverse gives, where it does not restore by decoding.
        """
        statement, extracted, restored = self.mark.statement, 0, 0
        shape, depth = statement.preprocessing.shape, statement.preprocessing.depth
        for index, (trigger, original) in enumerate(zip(triggers, self.originals, strict=True)):
            image, stored = None, decode_png(encode_png(trigger), shape, depth)
            try:
                payload, image = rdh.reveal(stored, statement.codec)
                message = self.mark.coin.message(index, payload, statement.padding)
            except rdh.NotStegoError:
                message = None
            image = image if undone is None else undone[index]
            extracted += message == MESSAGE.encode()
            restored += image is not None and np.array_equal(image, original)
            progress("Decoding", index + 1, len(triggers))
        psnr = sum(map(rdh.psnr, triggers, self.originals, strict=True)) / len(triggers)
        return Method(triggers=len(triggers), psnr=psnr, extracted=extracted, restored=restored)


def compared(bench: Bench, progress: Progress = silent) -> Compared:
    """The four patterns go on the paper scheme's own carriers."""
    specimens, methods = {scheme: Specimen.of(bench, scheme) for scheme in SCHEMES}, {}
    originals = specimens["paper"].originals
    patterns = backdoors(originals.shape[1:], bench.size.seed)
    for name, backdoor in patterns.items():
        triggers = backdoor.apply(originals)
        methods[name] = specimens["paper"].measured(triggers, backdoor.undo(triggers))
    for scheme, specimen in specimens.items():
        methods[scheme] = specimen.measured(specimen.mark.triggers)
        progress("Methods", len(methods), len(patterns) + len(specimens))
    return Compared(size=bench.size, hardware=this_hardware(), methods=methods)


def decoded(bench: Bench, scheme: Scheme, progress: Progress = silent) -> Decoded:
    specimen = Specimen.of(bench, scheme)
    mark = specimen.mark
    return Decoded(
        size=bench.size,
        hardware=this_hardware(),
        scheme=scheme,
        codec=mark.statement.codec,
        payload_bytes=len(mark.coin.payload(0, MESSAGE.encode(), mark.statement.padding)),
        found=specimen.measured(mark.triggers, progress=progress),
    )
