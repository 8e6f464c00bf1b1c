"""`sagebench run`, `plan` and `rejudge`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sagebench.cli import terminal
from sagebench.cli.exits import Exit
from sagebench.cli.options import Format, FormatOption, RunArgument, option

if TYPE_CHECKING:
    from sagebench.preparation.sweep_file import Flags
    from sagebench.session import RunResult


SweepPath = Annotated[str | None, typer.Argument(metavar="[SWEEP]", help="A sweep file. Flags override it.")]
Out = Annotated[str, option("--out", metavar="RUN", help="The run's folder, or an s3:// URI.")]
Models = Annotated[
    list[str] | None, option("--model", metavar="NAME", help="A service model to test; repeatable.")
]
BotUrl = Annotated[
    str | None, option("--bot", metavar="URL", help="A plain-text bot to test, at an OpenAI-compatible URL.")
]
User = Annotated[str | None, option("--user", metavar="NAME", help="The model that plays the customer.")]
Judges = Annotated[
    list[str] | None, option("--judge", metavar="NAME", help="A judge of the panel; repeatable.")
]
Scenarios = Annotated[
    list[str] | None, option("--scenario", metavar="ID|FILE", help="A scenario; repeatable.")
]
BaseUrl = Annotated[
    str | None, option("--base-url", metavar="URL", help="An OpenAI-compatible server for these names.")
]
KeyEnv = Annotated[
    str | None, option("--api-key-env", metavar="VARIABLE", help="The variable that holds its key.")
]
JsonSchema = Annotated[
    bool, typer.Option("--json-schema", help="Have servers hold answers to the JSON schema.")
]
MaxTokens = Annotated[int | None, typer.Option(min=1, metavar="N", help="The limit on each model's answer.")]
Strategy = Annotated[str | None, option(metavar="routes|intents|mixed|walks", help="What the cases cover.")]
Cases = Annotated[int | None, option(metavar="N", help="Distinct cases for each route or intent.")]
Repeats = Annotated[int | None, option(metavar="N", help="Trials of each case.")]
Intensities = Annotated[str | None, option(metavar="intent|all|LIST", help="A list is such as zero,strong.")]
Mode = Annotated[
    str | None, option(metavar="report|tools", help="Whether the agent states its path or calls tools.")
]
Styles = Annotated[
    list[str] | None,
    option("--agent-style", metavar="static|dynamic", help="How it is prompted; repeatable."),
]
MaxTurns = Annotated[int | None, option(metavar="N", help="The turn cap.")]
Seed = Annotated[int | None, option(metavar="N", help="The seed of the cases.")]
Concurrency = Annotated[int | None, option(metavar="N", help="Dialogues in flight, over the whole cluster.")]
Workers = Annotated[int | None, option(metavar="N", help="Ray actors.")]
Budget = Annotated[
    float | None, option("--budget-usd", "--budget", metavar="USD", help="A cap on the whole run.")
]
Only = Annotated[
    list[str] | None, option("--only", metavar="NAME", help="Run only this service model now; repeatable.")
]
Defer = Annotated[
    bool, typer.Option("--defer-judging", help="Simulate dialogues now; a later run judges them.")
]
Address = Annotated[str | None, option(metavar="HOST:PORT", help="Join this Ray cluster.")]
SendKeys = Annotated[
    bool, typer.Option("--send-keys", help="Pass this process's keys to the cluster's actors.")
]
InProcess = Annotated[
    bool, typer.Option("--in-process", help="Use one worker in this process, without Ray: for debugging.")
]

# From a command's parameter to the key of the sweep file that it overrides.
_KEYS = {
    "model": "service",
    "user": "user",
    "judge": "judges",
    "scenario": "scenarios",
    "strategy": "sampling.strategy",
    "cases": "sampling.cases",
    "repeats": "sampling.repeats",
    "intensities": "sampling.intensities",
    "mode": "mode",
    "agent_style": "agent_styles",
    "max_turns": "max_turns",
    "seed": "seed",
    "concurrency": "concurrency",
    "workers": "workers",
    "budget_usd": "budget_usd",
}
_EXITS = {"done": Exit.DONE, "nothing_ran": Exit.BAD_INPUT, "interrupted": Exit.INTERRUPTED}


def register(app: typer.Typer) -> None:
    for command in (run, plan, rejudge):
        app.command()(command)


def run(
    context: typer.Context,
    out: Out,
    sweep: SweepPath = None,
    model: Models = None,
    bot: BotUrl = None,
    user: User = None,
    judge: Judges = None,
    scenario: Scenarios = None,
    base_url: BaseUrl = None,
    api_key_env: KeyEnv = None,
    json_schema: JsonSchema = False,
    max_tokens: MaxTokens = None,
    strategy: Strategy = None,
    cases: Cases = None,
    repeats: Repeats = None,
    intensities: Intensities = None,
    mode: Mode = None,
    agent_style: Styles = None,
    max_turns: MaxTurns = None,
    seed: Seed = None,
    concurrency: Concurrency = None,
    workers: Workers = None,
    budget_usd: Budget = None,
    only: Only = None,
    defer_judging: Defer = False,
    address: Address = None,
    send_keys: SendKeys = False,
    in_process: InProcess = False,
) -> None:
    """Run a sweep. The same command resumes it."""
    from sagebench.cli.progress import ProgressDisplay
    from sagebench.workflows.run import run_sweep

    with ProgressDisplay(in_process) as display:
        result = run_sweep(
            sweep,
            out,
            only=only or (),
            defer_judging=defer_judging,
            address=address,
            send_keys=send_keys,
            in_process=in_process,
            flags=flags_of(context),
            observer=display,
        )
    _conclude(result)


def plan(
    context: typer.Context,
    sweep: SweepPath = None,
    model: Models = None,
    bot: BotUrl = None,
    user: User = None,
    judge: Judges = None,
    scenario: Scenarios = None,
    base_url: BaseUrl = None,
    strategy: Strategy = None,
    cases: Cases = None,
    repeats: Repeats = None,
    intensities: Intensities = None,
    mode: Mode = None,
    agent_style: Styles = None,
    max_turns: MaxTurns = None,
    concurrency: Concurrency = None,
    budget_usd: Budget = None,
    latency: Annotated[
        float, typer.Option(min=0, max=3600, help="Seconds that a call is assumed to take.")
    ] = 4.0,
    form: FormatOption = Format.table,
) -> None:
    """Count a sweep's dialogues, and estimate its calls, tokens, cost and time. Calls no model."""
    from sagebench.cli.estimate import print_estimate
    from sagebench.preparation.sweep_file import SweepFile
    from sagebench.workflows.estimate import estimate_sweep

    estimate = estimate_sweep(SweepFile(sweep, flags_of(context)), latency)
    for text in estimate.warnings:
        terminal.warn(text)
    if form is Format.json:
        terminal.print_json(estimate)
    else:
        print_estimate(estimate)


def rejudge(
    context: typer.Context,
    run: RunArgument,
    sweep: SweepPath = None,
    judge: Judges = None,
    base_url: BaseUrl = None,
    api_key_env: KeyEnv = None,
    json_schema: JsonSchema = False,
    max_tokens: MaxTokens = None,
    concurrency: Concurrency = None,
    workers: Workers = None,
    budget_usd: Budget = None,
    address: Address = None,
    send_keys: SendKeys = False,
    in_process: InProcess = False,
) -> None:
    """Judge a run's stored dialogues with another panel. Without one, score its stored votes again."""
    from sagebench.cli.progress import ProgressDisplay
    from sagebench.workflows.rejudge import rejudge as rejudge_run

    with ProgressDisplay(in_process) as display:
        result = rejudge_run(
            run,
            sweep,
            address=address,
            send_keys=send_keys,
            in_process=in_process,
            flags=flags_of(context),
            observer=display,
        )
    _conclude(result)


def flags_of(context: typer.Context) -> "Flags":
    from sagebench.preparation.sweep_file import Flags
    from sagebench.scenarios import bundled_ids, scenario_path

    given = {name: value for name, value in context.params.items() if value not in (None, (), [])}
    if "scenario" in given:  # a path on the command line starts here, not at the sweep file
        given["scenario"] = [
            name if name in bundled_ids() else str(scenario_path(name).absolute())
            for name in given["scenario"]
        ]
    if "," in given.get("intensities", ""):
        given["intensities"] = [name.strip() for name in given["intensities"].split(",")]
    keys = {key: given[name] for name, key in _KEYS.items() if name in given}
    if "bot" in given:
        keys |= {"bots.bot": given["bot"], "service": [*keys.get("service", ()), "bot"]}
    return Flags(
        keys,
        given.get("base_url"),
        given.get("api_key_env"),
        given.get("json_schema", False),
        given.get("max_tokens"),
    )


def _conclude(result: "RunResult") -> None:
    if result.status not in ("interrupted", "nothing_ran"):
        from sagebench.cli.summary import print_summary

        print_summary(result.location)
    exit_as(result)


def exit_as(result: "RunResult") -> None:
    """Says what failed and what is left, and exits with the code for that."""
    for kind, error in result.errors.items():
        terminal.note(f"{result.failures[kind]:,} x {kind}, the first: {error}")
    left = f"{result.planned - result.done:,} of {result.planned:,} {result.unit} are left"
    if result.status == "nothing_ran":
        terminal.fail(f"Nothing could run, as {', '.join(result.parked)} cannot be called (see above).")
    elif result.status == "over_budget":
        terminal.warn(
            f"The budget covers no more, and {left}. ${result.spent_usd:,.2f} counts as spent, with any call of "
            "unknown cost at its worst. Raise budget_usd or --budget-usd, and run the same command again."
        )
    elif result.status != "done":
        parked = f" Parked: {', '.join(result.parked)}." if result.parked else ""
        terminal.warn(f"{left}.{parked} Run the same command again to go on.")
    raise typer.Exit(_EXITS.get(result.status, Exit.INCOMPLETE))
