"""Outside text and figures, made safe and short enough to show."""

import math
import unicodedata
from collections.abc import Sequence

_JOINERS = "\u200c\u200d"  # Emoji and several scripts need these two format characters.
MOST_LISTED = 20


def plain(text: object) -> str:
    """Spell out characters that could move the cursor, start a line or reorder what is shown."""
    return "".join(
        char.encode("unicode_escape").decode()
        if unicodedata.category(char) in {"Cc", "Cf", "Cs", "Zl", "Zp"} and char not in _JOINERS
        else char
        for char in str(text)
    )


def listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_LISTED
    return ", ".join(names[:MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def shown_bits(value: float) -> str:
    """Rounded down, so that a figure never seems to reach a threshold that it missed."""
    return f"{math.floor(value * 10) / 10:,.1f}"
