"""The `control-layer` command: its groups, and how it ends."""

import io
import os
import sys
from itertools import takewhile
from typing import Annotated, NoReturn

import typer

from control_layer._cli.commands import (
    archive,
    audit,
    billing,
    contract,
    demo,
    evals,
    golden,
    key,
    prompt,
    run,
    serve,
)
from control_layer._cli.output import print_json, print_note
from control_layer._core.error_codes import codes_of
from control_layer._core.errors import ControlLayerError
from control_layer._language.choice import ENGLISH, current, first_known, speaking
from control_layer._language.messages import Message, joined

app = typer.Typer(
    help="Model calls that end on time, in a checked value or a named failure.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(demo.demo)
app.command()(serve.serve)
app.add_typer(audit.app, name="audit")
app.add_typer(prompt.app, name="prompt")
contract.app.add_typer(billing.app)
contract.app.add_typer(archive.app)
app.add_typer(contract.app, name="contract")
app.add_typer(golden.app, name="golden")
app.add_typer(evals.app, name="eval")
app.add_typer(key.app, name="key")


def _print_version(wanted: bool) -> None:
    if not wanted:
        return
    from importlib.metadata import version

    if _wants_json():
        print_json({"version": version("control-layer")})
    else:
        print(f"control-layer {version('control-layer')}")
    raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    if {"-h", "--help"} & set(_arguments()):
        return
    from control_layer._cli.log_setup import configure_logging
    from control_layer._settings import load_settings

    configure_logging(as_json=load_settings().log_format == "json")


def main() -> NoReturn:
    """Exit with 0 when done, 1 when refused or failed, 2 on wrong usage."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with speaking(_language()):
        _run()


def _language() -> str:
    """The ledger's commands follow the locale, which is chosen as gettext chooses it."""
    locale = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    if (
        _arguments()[:1] not in (["contract"], ["demo"])
        or _wants_json()
        or locale in ("C", "POSIX")
    ):
        return ENGLISH
    return first_known([*os.environ.get("LANGUAGE", "").split(":"), locale])


def _run() -> NoReturn:
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="control-layer", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "control-layer"
        is_translated = current() != ENGLISH and isinstance(error.message, Message)
        said = error.message if is_translated else error.format_message()
        stop = "" if said.endswith((".", "?", ")")) else "."
        advice = Message("See '{command} --help'.", command=command)
        _fail(joined([said, f"{stop} ", advice], ""), "usage", 2)
    except typer.Abort:
        _fail(Message("Aborted."), "aborted", 1)
    except ControlLayerError as error:
        _fail(str(error), codes_of(error).command, 1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}", "system", 1)
    except Exception as error:
        import logging

        logging.getLogger("control_layer").info("unexpected_error", exc_info=error)
        where = "With LOG_FORMAT=json, the log has the traceback for a bug report."
        _fail(f"Unexpected {type(error).__name__}: {error}. {where}", "unexpected", 1)
    if status == 130:
        _fail(Message("Interrupted."), "interrupted", status)
    sys.exit(status)


def _fail(message: str, code: str, status: int) -> NoReturn:
    print_note(Message("Error: {message}", message=message))
    if _wants_json():
        print_json({"ok": False, "error": {"code": code, "message": message}})
    sys.exit(status)


def _arguments() -> list[str]:
    return list(takewhile(lambda argument: argument != "--", sys.argv[1:]))


def _wants_json() -> bool:
    # Read from the raw arguments, since the error may be that they cannot be parsed.
    return "--json" in _arguments()
