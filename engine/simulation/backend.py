"""The company's systems, simulated: every result comes from the case."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from sagebench.engine.procedure.journey import Journey
from sagebench.engine.procedure.toolbox import Function, same
from sagebench.engine.simulation.tool_environment import ToolFailed, ToolRejected

OUTAGE = "The service behind this tool is unavailable."


class Backend:
    def __init__(self, journey: Journey) -> None:
        self._journey = journey
        self._answered: Counter[str] = Counter()

    async def run(self, function: Function, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        journey, tool = self._journey, function.tool
        # A tool's nth answer belongs to its nth call on the route. Beyond that, it repeats the last.
        on_route = [call for call in journey.whole.calls() if call.function is function]
        call = on_route[min(self._answered[tool.name], len(on_route) - 1)] if on_route else None
        for name, source in (call.sources if call else tool.parameters).items():
            # A real system knows which identifiers exist. It would take any amount or choice that it is given.
            if function.parameters[name].type == "text" and not same(arguments[name], journey.truth[source]):
                raise ToolRejected(f"Nothing matches this {name}.")
        if call is not None and call is journey.failing:
            raise ToolFailed(OUTAGE)
        self._answered[tool.name] += 1
        results = call.results if call else {name: name for name in tool.results}
        return {name: journey.truth[variable] for name, variable in results.items()} or {"done": True}
