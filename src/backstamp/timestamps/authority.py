"""One exchange with a timestamp authority over HTTP, bounded in time and size."""

import asyncio
import ssl
from concurrent.futures import ThreadPoolExecutor

import httpx2

from backstamp.errors import InputError
from backstamp.limits import MAX_TIMESTAMP_BYTES
from backstamp.urls import web_url

_HEADERS = {"content-type": "application/timestamp-query", "accept-encoding": "identity"}


def ask_authority(url: str, request: bytes, timeout: float) -> bytes:
    """The raw reply. No message quotes the URL, which may hold a password."""
    address = web_url(url, "authority's")
    if not timeout > 0:
        raise InputError("The timeout must be more than 0 seconds.")
    try:
        # A thread of its own also works in a notebook, where an event loop is already running.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, _exchange(address, request, timeout)).result()
    except TimeoutError:
        raise InputError(f"The authority gave no whole reply within {timeout:g} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ssl.SSLError) as error:
        cause = str(error).rstrip(".")[:200] or type(error).__name__
        raise InputError(f"The authority at {address.host} gave no reply: {cause}.") from None


async def _exchange(address: httpx2.URL, request: bytes, timeout: float) -> bytes:
    reply = bytearray()
    async with (
        httpx2.AsyncClient(timeout=None) as client,
        # One deadline for everything: a timeout for each read never ends a slow drip.
        asyncio.timeout(timeout),
        client.stream("POST", address, content=request, headers=_HEADERS) as response,
    ):
        if response.status_code != 200:
            raise InputError(
                f"The authority answered HTTP {response.status_code}. Check its URL; "
                "redirects are not followed."
            )
        async for chunk in response.aiter_bytes():
            reply += chunk
            if len(reply) > MAX_TIMESTAMP_BYTES:
                raise InputError(
                    f"The authority's reply is over the limit of {MAX_TIMESTAMP_BYTES >> 20} MiB."
                )
    return bytes(reply)
