"""The command table and the one error handler."""

import gc
import io
import json
import os
import sys
import traceback
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from backstamp import errors
from backstamp.cli.output import note
from backstamp.version import __version__

BAD_INPUT, CRASH, INTERRUPTED = 2, 70, 130
_EXIT_CODES: dict[type[Exception], int] = {
    errors.SuspectError: 3,
    errors.InvalidMarkError: 5,
    errors.InvalidEvidenceError: 5,
    errors.ProtectionError: 6,
}
_COMMANDS = {
    "keygen": "Make an owner's key pair.",
    "protect": "Mark a trained model and check the result.",
    "verify": "Query a suspect and give a verdict.",
    "queries": "Write the queries to a folder, to ask a suspect by hand.",
    "audit": "Recompute a verdict offline from its evidence.",
    "trace": "Name the recipient whose copy leaked.",
    "timestamp": "Get or check an RFC 3161 timestamp over a mark's seal.",
    "stress": "Run a thief's options on a marked model.",
    "create": "Make a mark without training.",
    "train": "Train an architecture from scratch, with or without a mark.",
    "export": "Write a model as ONNX.",
    "inspect": "Describe a mark, a data set or a model.",
    "restore": "Recover a mark's message and carriers.",
    "hide": "Hide a message in an image, reversibly.",
    "reveal": "Recover a hidden message and the original image.",
    "reproduce": "Rerun the paper's tables.",
    "demo": "Train, mark and verify a small model.",
}


def build_app() -> App:
    app = App(
        name="backstamp",
        help="Prove that an image classifier is yours, from its answers alone.",
        help_format="plaintext",
        version=__version__,
        result_action="return_value",
    )
    # Named by path, so that a command loads only what it needs.
    for place, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(f"backstamp.cli.{name}:{name}", name=name, help=summary, sort_key=place)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code. A command returns its own code, or None for 0."""
    try:
        return int(build_app()(arguments, exit_on_error=False, print_error=False) or 0)
    except (errors.BackstampError, CycloptsError) as error:
        message, code = str(error), _EXIT_CODES.get(type(error), BAD_INPUT)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        code = BAD_INPUT
    except KeyboardInterrupt:
        message, code = "Interrupted.", INTERRUPTED
    except Exception as error:
        message, code = _unforeseen(error)
    note(f"error: {' '.join(message.split())}")
    if "--json" in arguments:
        sys.stdout.write(json.dumps({"error": message, "exit_code": code}) + "\n")
    return code


def _unforeseen(error: Exception) -> tuple[str, int]:
    if isinstance(error, ModuleNotFoundError) and (extra := errors.missing_extra(error)):
        advice = f'In the Backstamp folder, run: pip install ".[{extra}]"'
        return f"This needs {error.name}, which is not installed. {advice}", BAD_INPUT
    # Python's own exit code for a crash is 1, which would read as `not detected`.
    for line in "".join(traceback.format_exception(error)).splitlines():
        note(line)
    return "Backstamp crashed. This is a bug and not a verdict.", CRASH


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Together these save a short command a tenth of its time.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(50_000)
    code = run(sys.argv[1:])
    if "torch" not in sys.modules:  # Its extensions would report the frozen objects as leaks.
        gc.freeze()
    sys.exit(code)
