"""`sagebench scenario ...`"""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from sagebench.cli import terminal
from sagebench.cli.exits import Exit
from sagebench.engine.errors import InputError, suggest

if TYPE_CHECKING:
    from sagebench.engine.procedure.rules import Walk
    from sagebench.engine.procedure.scenario import Scenario

app = typer.Typer(no_args_is_help=True, help="List, read, check and trace procedures.")


class Format(StrEnum):
    table = "table"
    json = "json"


ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A bundled id, or a YAML or JSON file.")
]
FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False)]


@app.command("list")
def list_scenarios(form: FormatOption = Format.table) -> None:
    """List the bundled scenarios."""
    from sagebench.scenarios import bundled_ids, load_scenario

    rows = [_outline(load_scenario(name)) for name in bundled_ids()]
    if form is Format.json:
        terminal.print_json(rows)
    else:
        terminal.print_table(
            list(rows[0]), (list(row.values()) for row in rows), ("nodes", "routes", "intents")
        )


@app.command()
def show(name: ScenarioName) -> None:
    """Print a procedure in the words that the service agent gets, and its intents."""
    from sagebench.engine.procedure import prose
    from sagebench.scenarios import load_scenario

    scenario = load_scenario(name)
    intents = (f"- {each.name} ({each.intensity}): {each.about}" for each in scenario.intents.values())
    sections = {
        "Fields (inferred from the customer)": prose.describe_facts(scenario.fields.values(), defaults=True),
        "Variables (the company's record)": prose.describe_facts(scenario.variables.values()),
        "Procedure": prose.describe_procedure(scenario),
        "Actions": prose.describe_actions(scenario),
        "Outputs": prose.describe_facts(scenario.outputs.values()),
        "Intents (never shown to the agent)": "\n".join(intents),
    }
    terminal.say(scenario.title, "bold")
    if scenario.about:
        terminal.say(scenario.about)
    for heading, text in sections.items():
        if text:
            terminal.say(f"\n{heading}", "bold")
            terminal.say(text)


@app.command()
def check(
    names: Annotated[list[str], typer.Argument(metavar="SCENARIO...", help="Bundled ids or files.")],
) -> None:
    """Look for unknown names, endless loops, unreachable nodes, dead branches, gaps and overlaps."""
    from sagebench.scenarios import load_scenario

    failed = False
    for name in names:
        try:
            counts = _outline(load_scenario(name))
        except InputError as error:
            terminal.fail(str(error))
            failed = True
        else:
            terminal.say("{id}: ok (nodes: {nodes}, routes: {routes}, intents: {intents})".format(**counts))
    if failed:
        raise typer.Exit(Exit.BAD_INPUT)


@app.command()
def routes(name: ScenarioName, form: FormatOption = Format.table) -> None:
    """List every route, with facts that lead down it."""
    from sagebench.engine.procedure.routes import facts_along, list_routes
    from sagebench.engine.procedure.scenario import spell
    from sagebench.engine.procedure.space import Space
    from sagebench.scenarios import load_scenario

    space = Space(load_scenario(name))
    found = [(route, space.example(facts_along(space, route, {}) or {})) for route in list_routes(space)]
    if form is Format.json:
        terminal.print_json([_walk_as_json(route) | {"facts": facts} for route, facts in found])
        return
    rows = (
        (number, route.route, ", ".join(f"{fact}={spell(value)}" for fact, value in facts.items()))
        for number, (route, facts) in enumerate(found, 1)
    )
    terminal.print_table(("#", "route", "for example"), rows, right=("#",))


@app.command()
def trace(
    name: ScenarioName,
    facts: Annotated[str, typer.Option(help='Fields and variables as JSON, such as {"Penalty": 0}.')] = "{}",
    form: FormatOption = Format.table,
) -> None:
    """Follow the procedure for the given facts. No default is applied."""
    from sagebench.engine.procedure.rules import walk
    from sagebench.scenarios import load_scenario

    scenario = load_scenario(name)
    result = walk(scenario, _read_facts(scenario, facts))
    if form is Format.json:
        terminal.print_json(_walk_as_json(result) | {"missing": result.missing})
    else:
        terminal.say(result.route or f"{' > '.join(result.path)} > ? (needs {', '.join(result.missing)})")


def _outline(scenario: "Scenario") -> dict[str, object]:
    from sagebench.engine.procedure.routes import MAX_ROUTES, TooManyRoutes, list_routes
    from sagebench.engine.procedure.space import Space

    try:
        count: int | str = len(list_routes(Space(scenario)))
    except TooManyRoutes:
        count = f"too many to list, the limit being {MAX_ROUTES:,}"
    sizes = {"nodes": len(scenario.nodes), "routes": count, "intents": len(scenario.intents)}
    return {"id": scenario.id, "title": scenario.title, **sizes}


def _walk_as_json(walk: "Walk") -> dict[str, object]:
    return {"path": walk.path, "action": walk.action, "outputs": walk.outputs, "route": walk.route}


def _read_facts(scenario: "Scenario", text: str) -> dict[str, Any]:
    from sagebench.engine.procedure.scenario import spell

    try:
        given = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InputError(f"--facts is not valid JSON: {error}.") from None
    if not isinstance(given, dict):
        raise InputError('--facts must be a JSON object, such as {"Name": "value"}.')
    facts = {}
    for name, value in given.items():
        if (fact := scenario.facts.get(name)) is None:
            raise InputError(f"--facts: unknown field or variable {name!r}. {suggest(name, scenario.facts)}")
        if value is None or fact.type == "list":
            continue
        if (read := fact.read(value)) is None:
            raise InputError(f"--facts: {fact.complaint(value)}")
        if not fact.in_range(read):
            raise InputError(f"--facts: {spell(read)} is outside the min, max or precision of {name}.")
        facts[name] = read
    return facts
