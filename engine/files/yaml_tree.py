"""Parses YAML or JSON into a node tree, with limits on its size and depth."""

import re
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from sagebench.engine.errors import InputError

MAX_DEPTH = 50
# Both are counted as if every alias were written out.
MAX_VALUES = 500_000
MAX_CHARACTERS = 10_000_000

_FENCE = re.compile(r"```\w*")
_INDENT_AND_KEY = re.compile(r"[\s-]*(?:[\w.-]+:\s*)?")
_HINTS = (
    (re.compile(r"^ *\t"), "This line is indented with a tab, and others with spaces. Use spaces."),
    (re.compile(r"^[\s-]*\w+\uff1a"), "A key ends in a full-width colon. Type ':' and a space."),
    (re.compile(r"^[\s-]*\w+: [^\"'\[{]*: "), "Put quotes around a text that holds ': '."),
)


def compose(text: str, name: str, most_entries: Mapping[str, int]) -> Node | None:
    lines = _tidy_lines(text)

    class LimitedComposer(Composer):
        open_keys: tuple[object, ...] = ()

        def compose_node(self, parent: Any, index: Any) -> Any:
            keys = self.open_keys
            limit = most_entries.get(str(keys[1])) if len(keys) == 2 else None
            if limit is not None and len(parent.value) >= limit:
                line = self.parser.peek_event().start_mark.line + 1
                raise InputError(f"{name}:{line}: {keys[1]}: has more than the limit of {limit:,} entries.")
            if len(keys) > MAX_DEPTH:
                raise _too_deep(name)
            self.open_keys = (*keys, index.value if isinstance(index, ScalarNode) else None)
            node = super().compose_node(parent, index)
            self.open_keys = keys
            return node

    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = LimitedComposer
    try:
        root: Node | None = yaml.compose("\n".join(lines))
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        # The parser often reports a mistake one line late, so look at the previous line too.
        near = [each[:200] for each in reversed(lines[max(line - 1, 0) : line + 1])]
        hint = next((f" {hint}" for each in near for sign, hint in _HINTS if sign.search(each)), "")
        raise InputError(f"{name}:{line + 1}: not valid YAML or JSON: {cause}.{hint}") from None
    except YAMLError as error:
        raise InputError(f"{name}: not a YAML or JSON file: {str(error).splitlines()[0]}.") from None
    if root is not None:
        _measure(root, name, {}, 0)
    return root


def _tidy_lines(text: str) -> list[str]:
    """Removes what editors and pasting add: fences, // comments, tabs, no-break spaces. Line numbers stay."""
    lines = [line.rstrip(" \t\xa0") for line in text.split("\n")]
    filled = [index for index, line in enumerate(lines) if line]
    if filled and _FENCE.fullmatch(lines[filled[0]]) and lines[filled[-1]] == "```":
        lines[filled[0]] = lines[filled[-1]] = ""
    is_json = next((line for line in map(str.lstrip, lines) if line and line[:2] != "//"), "").startswith("{")
    # YAML forbids tabs as indents. They are unambiguous in JSON, and where no line is indented by spaces.
    tabs_are_indents = is_json or not any(re.match(" +[^ #]", line) for line in lines)
    for index, line in enumerate(lines):
        if is_json and line.lstrip().startswith("//"):
            line = ""
        if "\xa0" in line:  # as pasted from a web page
            line = _INDENT_AND_KEY.sub(lambda start: start[0].replace("\xa0", " "), line, count=1)
        if tabs_are_indents:
            rest = line.lstrip("\t")
            line = "    " * (len(line) - len(rest)) + rest
        lines[index] = line
    return lines


def _measure(
    node: Node, name: str, known: dict[int, tuple[int, int, int]], depth: int
) -> tuple[int, int, int]:
    """The node's count of values, count of characters and height, with aliases expanded. `known` caches them."""
    if id(node) not in known and depth <= MAX_DEPTH:
        if isinstance(node, ScalarNode):
            known[id(node)] = 1, len(node.value), 0
        else:
            children = (
                [each for pair in node.value for each in pair]
                if isinstance(node, MappingNode)
                else node.value
            )
            sizes = [_measure(child, name, known, depth + 1) for child in children] or [(0, 0, 0)]
            values, characters, heights = zip(*sizes, strict=True)
            known[id(node)] = 1 + sum(values), sum(characters), 1 + max(heights)
    if id(node) not in known or depth + (size := known[id(node)])[2] > MAX_DEPTH:
        raise _too_deep(name)
    if size[0] > MAX_VALUES or size[1] > MAX_CHARACTERS:
        raise InputError(
            f"{name}:{node.start_mark.line + 1}: with its aliases, this expands to more than the limit of "
            f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters."
        )
    return size


def _too_deep(name: str) -> InputError:
    return InputError(
        f"{name}: nested deeper than the limit of {MAX_DEPTH} levels, or an alias refers to itself."
    )
