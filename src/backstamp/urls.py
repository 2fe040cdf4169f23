"""Read a URL that a user typed."""

import httpx2

from backstamp.errors import InputError


def web_url(text: str, whose: str) -> httpx2.URL:
    """The message does not quote the URL, which may hold a password."""
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL, UnicodeError:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise InputError(f"The {whose} URL needs http:// or https://, a host and a valid port.")
    return url
