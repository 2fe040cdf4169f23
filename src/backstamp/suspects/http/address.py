"""Where requests go, the credentials that they carry, and how those are kept out of all text."""

import base64
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from urllib.parse import quote, unquote_plus

import httpx2

from backstamp.errors import InputError
from backstamp.suspects.settings import DEFAULT_TOKEN_ENV, ApiSettings
from backstamp.urls import web_url

HIDDEN = "[hidden]"
# Servers echo tokens cut short or escaped, so every run of this many characters is hidden.
_TELLING_LENGTH = 8
_LOGGERS = ("httpx2", "httpcore2.connection", "httpcore2.http11", "httpcore2.proxy")


class Address:
    """A URL without its user and password, which travel in `headers` like the token."""

    def __init__(self, text: str, settings: ApiSettings) -> None:
        url = web_url(text, "suspect's")
        self.url = url.copy_with(userinfo=b"", fragment=None)
        self.headers: dict[str, str] = {}
        tokens = []
        if url.userinfo:
            basic = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            self.headers["authorization"] = f"Basic {basic}"
            tokens += [basic, url.password or url.username]
        if token := _token(settings):
            header = settings.token_header.lower()
            self.headers[header] = f"Bearer {token}" if header == "authorization" else token
            tokens += [token, quote(token, safe="")]
        # A query value may be a key or just "2". A short one is neither secret nor safe to replace.
        values = [pair.partition("=")[2] or pair for pair in url.query.decode().split("&")]
        values += [unquote_plus(value) for value in values]
        self._secrets = {value for value in values if len(value) >= _TELLING_LENGTH} | {
            token[start : start + _TELLING_LENGTH]
            for token in filter(None, tokens)
            for start in range(max(len(token) - _TELLING_LENGTH, 0) + 1)
        }
        self.hide = lru_cache(maxsize=1 << 16)(self._hide)

    @property
    def has_secrets(self) -> bool:
        return bool(self._secrets)

    @contextmanager
    def hidden_from_logs(self) -> Iterator[None]:
        """The HTTP library logs whole URLs, and the headers of replies."""

        def clean(record: logging.LogRecord) -> bool:
            record.msg, record.args = self._hide(record.getMessage()), None
            return True

        for name in _LOGGERS:
            logging.getLogger(name).addFilter(clean)
        try:
            yield
        finally:
            for name in _LOGGERS:
                logging.getLogger(name).removeFilter(clean)

    def _hide(self, text: str) -> str:
        spans = []
        for secret in self._secrets:
            start = text.find(secret)
            while start >= 0:
                spans.append((start, start + len(secret)))
                start = text.find(secret, start + 1)
        parts: list[str] = []
        done = 0
        for start, end in sorted(spans):
            if start > done or not parts:
                parts += [text[done:start], HIDDEN]
            done = max(done, end)
        return "".join(parts) + text[done:]


def public(url: httpx2.URL) -> str:
    """A URL without its user, password and query values."""
    pairs = [pair.partition("=") for pair in url.query.decode().split("&")]
    query = "&".join(name + equals for name, equals, value in pairs if value)
    return str(url.copy_with(userinfo=b"", fragment=None, query=query.encode() or None))


def _token(settings: ApiSettings) -> str:
    token = os.environ.get(settings.token_env, "").strip().removeprefix("Bearer ")
    if not token and settings.token_env != DEFAULT_TOKEN_ENV:
        raise InputError(
            "The environment variable that --token-env names is not set. "
            "The option takes the variable's name, not the token."
        )
    if not (token.isascii() and token.isprintable()):
        raise InputError(
            f"The token in {settings.token_env} has characters that no header can hold."
        )
    return token
