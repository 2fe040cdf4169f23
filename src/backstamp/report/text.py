"""How the page writes outside text and figures."""

import math
from datetime import UTC, datetime

from markupsafe import Markup

from backstamp.limits import MAX_MESSAGE_BYTES
from backstamp.text import plain


def inert(value: object) -> Markup:
    """Outside text, set apart so that it cannot reorder or flood the page. A message is whole."""
    whole = str(value)
    shown = plain(whole[:MAX_MESSAGE_BYTES])
    more = len(whole) - MAX_MESSAGE_BYTES
    rest = f" … ({more:,} more characters in the evidence)" if more > 0 else ""
    return Markup("<bdi>{}</bdi>{}").format(shown, rest)


def odds(value: float) -> Markup:
    """The largest power of ten that is at most 2 to the power of `value` bits."""
    zeros = math.floor(value * math.log10(2))
    return Markup("10<sup>{}</sup>").format(zeros) if zeros > 9 else Markup(f"{10**zeros:,}")


def moment(value: datetime) -> str:
    return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
