"""`sagebench submit`."""

import re
from typing import Annotated, Any

import typer

from sagebench.cli import terminal
from sagebench.cli.exits import Exit
from sagebench.cli.sweep_options import flags_of

# These reach the job inside the shipped sweep: they name files on this machine, or may hold a password.
_IN_THE_SWEEP = ("sweep", "scenario", "base_url", "api_key_env", "bot", "model")

_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # in Ray's own lines of the log


def register(app: typer.Typer) -> None:
    app.command(context_settings={"ignore_unknown_options": True})(submit)


def submit(
    context: typer.Context,
    address: Annotated[str, typer.Option(metavar="URL", help="The cluster's dashboard: http://head:8265.")],
    out: Annotated[str, typer.Option(metavar="RUN", help="An absolute path on the head, or an s3:// URI.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="SWEEP [FLAGS]", help="A sweep file, and any flags of `sagebench run`."),
    ] = None,
    install: Annotated[
        bool | None,
        typer.Option(
            "--install/--no-install",
            help="Have Ray install the dependencies on the nodes. Default: if the head lacks some.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Run a sweep as a job on a Ray cluster, and follow it. The same command resumes it."""
    root: Any = context.find_root()
    run = root.command.get_command(root, "run").make_context("run", ["--out", out, *(arguments or ())], root)

    from sagebench.preparation.sweep_file import SweepFile
    from sagebench.workflows.run import select
    from sagebench.workflows.submit import Submission, submit_sweep

    given = SweepFile(run.params["sweep"], flags_of(run))
    select(given, run.params["only"] or ())
    submission = Submission(given, out, address, _passed_on(run), install)
    outcome = submit_sweep(submission, terminal.note, lambda line: terminal.say(_COLOUR.sub("", line)))
    if outcome.stopped:
        terminal.warn("The job was stopped. Run the same command again to go on.")
        raise typer.Exit(Exit.INTERRUPTED)
    if outcome.exit_code is None:
        terminal.fail(str(outcome.problem))
        raise typer.Exit(Exit.INCOMPLETE)
    raise typer.Exit(outcome.exit_code)


def _passed_on(run: typer.Context) -> list[str]:
    flags = []
    for option in run.command.params:
        value = run.params[str(option.name)]
        if option.name in ("out", *_IN_THE_SWEEP) or value is None or value is False:
            continue
        if value is True:
            flags.append(option.opts[0])
        else:
            flags += [f"{option.opts[0]}={each}" for each in (value if option.multiple else [value])]
    return flags
