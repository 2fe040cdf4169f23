"""Templates as self-contained pages, in which outside text stays text."""

import base64
import hashlib
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from backstamp.report import text
from backstamp.text import shown_bits
from backstamp.verification.verdict import DETECTED_BITS, PROVEN_BITS


def render(template: str, **values: object) -> str:
    style = _environment().get_template("style.css").render()
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return _environment().get_template(template).render(style=style, style_sha256=digest, **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("backstamp.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(DETECTED_BITS=DETECTED_BITS, PROVEN_BITS=PROVEN_BITS)
    environment.filters.update(
        inert=text.inert,
        bits=shown_bits,
        odds=text.odds,
        moment=text.moment,
        number="{:,}".format,
        percent="{:.1%}".format,
    )
    return environment
