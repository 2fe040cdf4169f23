"""One request, seen through to a reply: paced, timed, bounded in size and retried."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator
from functools import cache
from itertools import count
from typing import Any

import httpx2

from backstamp.errors import SuspectError
from backstamp.limits import MAX_REPLY_BYTES
from backstamp.suspects.http.address import Address, public
from backstamp.suspects.http.messages import Reply, Request
from backstamp.suspects.http.pacing import Pace, backoff, retry_after
from backstamp.suspects.settings import ApiSettings

_PASSING = {408, 425, 429, 500, 502, 503, 504}
_BUSY = {429, 503}
# A 500, or a server that has never been reached, seldom mends itself within a minute.
_DOUBTFUL_RETRIES = 2
_MAX_REDIRECTS = 3
_QUOTED_CHARACTERS = 300
_HEADERS = {"accept": "application/json", "accept-encoding": "gzip", "user-agent": "http-client"}


class StoppedError(Exception):
    """The run is ending, so the request was not sent."""


class Server:
    """What is known of a server. It outlives the connections of any one run."""

    def __init__(self, address: Address, settings: ApiSettings) -> None:
        self.address, self.settings = address, settings
        self.pace = Pace(settings.rate_limit)
        self.reached = False

    @contextlib.asynccontextmanager
    async def client(self, stop: asyncio.Event) -> AsyncIterator[Client]:
        size = self.settings.concurrency
        async with httpx2.AsyncClient(
            headers=_HEADERS | self.address.headers,
            limits=httpx2.Limits(max_connections=size, max_keepalive_connections=size),
            timeout=None,
            verify=_tls(),
        ) as http:
            with self.address.hidden_from_logs():
                yield Client(self, http, stop)

    def fault(self, reply: Reply, suffix: str = "") -> SuspectError:
        said = " ".join(self.address.hide(reply.complaint()).split())[:_QUOTED_CHARACTERS]
        status = f"HTTP {reply.status} {httpx2.codes.get_reason_phrase(reply.status)}".strip()
        advice = {
            400: "Check --protocol, and that the model takes images.",
            401: f"Put a valid token in the environment variable {self.settings.token_env}.",
            403: f"The token in {self.settings.token_env} is missing or may not use this model.",
            404: "Check the URL and the model's name.",
            413: "The request cannot be made any smaller.",
            429: "Lower --rate-limit.",
        }.get(reply.status, "")
        quoted = f": {said!r}" if said else ""
        return SuspectError(f"The suspect answered {status}{suffix}{quoted}. {advice}".strip())


class Client:
    def __init__(self, server: Server, http: httpx2.AsyncClient, stop: asyncio.Event) -> None:
        self._server, self._http, self._stop = server, http, stop
        self._settings, self._pace = server.settings, server.pace
        self._queue = asyncio.Lock()

    async def describe(self, path: str) -> Any:
        """The JSON at `path`, or None: gateways often pass on nothing but predictions."""
        reply = await self.send(Request(path))
        with contextlib.suppress(SuspectError):
            return reply.json() if reply.status == 200 else None
        return None

    async def send(self, request: Request) -> Reply:
        """The first reply that another attempt would not improve on."""
        for attempt in count():
            started = await self._turn()
            tries = f" after {attempt + 1} attempts" if attempt else ""
            wait = min(backoff(attempt), self._settings.max_wait)
            try:
                # One deadline for everything: a timeout for each read never ends a slow drip.
                async with asyncio.timeout(self._settings.timeout):
                    reply = await self._follow(request)
            except (TimeoutError, httpx2.TransportError, ssl.SSLError) as error:
                fault = SuspectError(f"The suspect gave no reply{tries}: {self._cause(error)}.")
                doubtful = not self._server.reached
            else:
                if reply.status not in _PASSING:
                    self._pace.speed_up()
                    return reply
                fault, doubtful = self._server.fault(reply, tries), reply.status == 500
                wait = self._heed(reply, started, wait)
            retries = self._settings.retries
            if attempt >= (min(retries, _DOUBTFUL_RETRIES) if doubtful else retries):
                break
            await self._sleep(wait)
        raise fault

    def _heed(self, reply: Reply, started: float, wait: float) -> float:
        """The wait that the server wants. A busy server gets that rest from every request."""
        asked = retry_after(reply.headers.get("retry-after", ""))
        loading = reply.entry("estimated_time")
        if asked is not None and asked > self._settings.max_wait:
            suffix = f" and asks for a pause of {asked:.0f} s, which is more than --max-wait"
            raise self._server.fault(reply, suffix)
        if asked is not None:
            wait = asked
        elif isinstance(loading, int | float) and loading > wait:
            wait = min(loading, self._settings.max_wait)
        if reply.status in _BUSY:
            self._pace.pause(wait)
        if reply.status == 429:
            self._pace.slow_down(started)
        return wait

    async def _turn(self) -> float:
        async with self._queue:
            while (delay := self._pace.delay()) > 0:
                await self._sleep(delay)
            if self._stop.is_set():
                raise StoppedError
            return self._pace.start()

    async def _sleep(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stop.wait()
            raise StoppedError

    async def _follow(self, request: Request) -> Reply:
        """Neither the token nor a trigger may go anywhere that the user did not name."""
        url = self._server.address.url.copy_with(path=request.path)
        for _ in range(_MAX_REDIRECTS + 1):
            reply = await self._exchange(url, request)
            if not 300 <= reply.status < 400 or "location" not in reply.headers:
                return reply
            target = url.join(reply.headers["location"])
            same = (target.scheme, target.netloc) == (url.scheme, url.netloc)
            if not same or (request.body is not None and reply.status not in (307, 308)):
                raise SuspectError(
                    f"The suspect redirects to {public(target)}, and nothing was sent there. "
                    "If that is the model's address, give it as the URL."
                )
            url = target
        raise SuspectError(f"The suspect redirects more than {_MAX_REDIRECTS} times in a row.")

    async def _exchange(self, url: httpx2.URL, request: Request) -> Reply:
        method = "GET" if request.body is None else "POST"
        body = bytearray()
        try:
            async with self._http.stream(
                method, url, content=request.body, headers=request.headers
            ) as response:
                self._server.reached = True
                # The library decompresses a little at a time, so this also stops a bomb.
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise SuspectError(
                            f"The suspect's reply is larger than {MAX_REPLY_BYTES >> 20} MiB. "
                            "Lower --batch-size, or name one output with --output."
                        )
        except httpx2.DecodingError:
            raise SuspectError("The suspect's reply cannot be decompressed.") from None
        return Reply(response.status_code, response.headers, bytes(body))

    def _cause(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"it took longer than --timeout, {self._settings.timeout:g} s"
        if isinstance(error, httpx2.ConnectError):
            return f"{self._server.address.url.netloc.decode()} cannot be reached ({error})"
        said = self._server.address.hide(str(error))[:_QUOTED_CHARACTERS].rstrip(".")
        return f"the connection broke ({said or type(error).__name__})"


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
