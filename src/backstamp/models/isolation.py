"""Keep other libraries away from the caller's terminal, random state and error handling."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from backstamp.errors import BackstampError, InputError, missing_extra


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers draw their first weights from the global generator: lend it, then put it back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def quiet() -> Iterator[None]:
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)


@contextmanager
def refusing(problem: str) -> Iterator[None]:
    """Report a failure on the user's files as bad input. Model libraries raise every type."""
    try:
        yield
    except BackstampError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and missing_extra(error):
            raise
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{problem} ({type(error).__name__}: {cause})") from error
