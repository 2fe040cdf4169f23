"""When the next request may start."""

import email.utils
import math
import random
import time
from collections import deque
from datetime import UTC

_SLOWEST_INTERVAL = 1.0
_RECOVERY = 0.98
_CATCH_UP_SECONDS = 0.1
_FIRST_BACKOFF = 0.5


class Pace:
    """Spaces requests evenly. Halves the rate when told to slow down, and regains it gradually."""

    def __init__(self, rate_limit: float) -> None:
        self._shortest = self._interval = 1 / rate_limit
        self._next = self._slowed_at = -math.inf
        self._last_second: deque[float] = deque()

    def delay(self) -> float:
        now = time.monotonic()
        while self._last_second and self._last_second[0] <= now - 1:
            self._last_second.popleft()
        if len(self._last_second) >= 1 / self._interval - 1e-9:
            return max(self._next, self._last_second[0] + 1) - now
        return self._next - now

    def start(self) -> float:
        """Count a request that starts now, and return the time."""
        now = time.monotonic()
        # On a busy machine timers fire late. That is made up for, but no second goes over the rate.
        self._next = (self._next if now - self._next < _CATCH_UP_SECONDS else now) + self._interval
        self._last_second.append(now)
        return now

    def pause(self, seconds: float) -> None:
        self._next = max(self._next, time.monotonic() + seconds)

    def slow_down(self, started: float) -> None:
        """Requests that were in flight together count as one complaint."""
        if started > self._slowed_at:
            self._slowed_at = time.monotonic()
            self._interval = max(self._shortest, min(2 * self._interval, _SLOWEST_INTERVAL))

    def speed_up(self) -> None:
        self._interval = max(self._shortest, self._interval * _RECOVERY)


def backoff(attempt: int) -> float:
    return _FIRST_BACKOFF * 2.0**attempt * random.SystemRandom().uniform(0.75, 1.25)


def retry_after(header: str) -> float | None:
    """The seconds in a Retry-After header, which holds a number or a date."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            date = email.utils.parsedate_to_datetime(header)
        except ValueError, OverflowError:
            return None
        seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    return None if math.isnan(seconds) else max(seconds, 0)
