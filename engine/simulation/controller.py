"""The dynamic style: a controller walks the graph, and shows the agent one step at a time.

It is given the procedure and a way to run tools, and never the case.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sagebench.engine.procedure.expected_calls import ExpectedCall
from sagebench.engine.procedure.scenario import LABELS_TOOL
from sagebench.engine.procedure.toolbox import Function, Toolbox
from sagebench.engine.simulation.journey_progress import JourneyProgress
from sagebench.engine.simulation.tool_environment import RunTool, ToolEnvironment, ToolResult
from sagebench.engine.values import fold


class ControlledEnvironment(ToolEnvironment):
    def __init__(self, toolbox: Toolbox, run: RunTool, render: Callable[[JourneyProgress], str]) -> None:
        super().__init__(toolbox, run)
        self._render = render
        self.progress = JourneyProgress(toolbox)

    def prompt(self) -> str:
        return self._render(self.progress)

    def _offered(self) -> Sequence[Function]:
        progress, fields = self.progress, self._toolbox.scenario.fields
        if needed := progress.unlabelled:
            return [self._toolbox.labeller(needed, [name for name in progress.known if name in fields])]
        return [call.function for call in progress.pending]

    def _knows(self, name: str) -> bool:
        return super()._knows(name) or fold(name) == LABELS_TOOL

    async def _execute(self, function: Function, arguments: Mapping[str, Any]) -> ToolResult:
        progress = self.progress
        if function.name == LABELS_TOOL:
            progress.label({function.parameters[name].name: value for name, value in arguments.items()})
            return ToolResult(
                "ok", {"noted": [name for name, value in arguments.items() if value is not None]}
            )
        call: ExpectedCall = next(each for each in progress.pending if each.function is function)
        result = await super()._execute(function, arguments)
        if result.status == "ok":
            progress.succeed(call, result.value)
        elif result.status == "failed":
            progress.fail(call)
        return result
