"""The boxes and arrows of a Mermaid flowchart, each with its line."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from sagebench.engine.errors import InputError
from sagebench.engine.procedure.schema import MAX_NODES
from sagebench.scenarios.authoring.conditions import tidy

MAX_LINE = 2_000
MAX_ARROWS = 10_000

_HEADER = re.compile(r"\s*(?:flowchart(?:-elk)?|graph)(?:\s+(?:TB|TD|BT|RL|LR))?\s*(?:;|$)", re.IGNORECASE)
_STYLING = re.compile(
    r"(?:subgraph|direction|classDef|class|style|linkStyle|click)\s+(?![-=&])[^;]*|end\s*(?=;|$)|acc(?:Title|Descr)\b.*|%%.*",
    re.IGNORECASE,
)
_TEXT = r'("[^"]*"|.*?)'
_BRACKETS = ("(((", ")))"), ("((", "))"), ("([", "])"), ("[[", "]]"), ("[(", ")]"), ("{{", "}}")
_SHAPES = [
    *(re.escape(left) + _TEXT + re.escape(right) for left, right in _BRACKETS),
    rf"\[[/\\]{_TEXT}[/\\]\]",
    rf"[\[>]{_TEXT}\]",
    rf"\({_TEXT}\)",
    rf"\{{{_TEXT}\}}",
    r'@\{(?:[^}]*?label:\s*("[^"]*"|[^,}]*))?[^}]*\}',
]
_NODE = re.compile(rf"\s*(\w+(?:[-.]\w+)*)(?:\s*(?:{'|'.join(_SHAPES)}))?(?::::\w+(?:-\w+)*)?\s*")
_ARROW = re.compile(
    r'(?:-{2,}>|={2,}>|-\.+->|-{3,}|={3,}|-\.+-)\s*(?:\|\s*("[^"]*"|[^|]*)\s*\|)?'
    rf"|(?:--|==|-\.)\s*{_TEXT}\s*(?:-{{2,}}>|={{2,}}>|\.+->|-{{3,}})"
)


@dataclass
class Arrow:
    to: str
    label: str
    line: int


@dataclass
class Shape:
    text: str
    line: int
    arrows: list[Arrow] = field(default_factory=list)


def holds_flowchart(text: str) -> bool:
    return any(_HEADER.match(line[:MAX_LINE]) for line in text.split("\n"))


def read_flowchart(text: str, name: str) -> dict[str, Shape]:
    """The boxes by id, in the order of their first mention."""
    shapes: dict[str, Shape] = {}
    arrows = 0
    for number, line in _chart_lines(text, name):
        if len(line) > MAX_LINE:
            raise InputError(
                f"{name}:{number}: the line is longer than the limit of {MAX_LINE:,} characters."
            )
        line = " ".join(line.split())  # long runs of spaces would make the patterns slow
        while line := line.strip().lstrip("; \t"):
            if styling := _STYLING.match(line):
                line = line[styling.end() :]
                continue
            sources, line = _read_nodes(line, shapes, name, number)
            while arrow := _ARROW.match(line):
                targets, line = _read_nodes(line[arrow.end() :], shapes, name, number)
                arrows += len(sources) * len(targets)
                if arrows > MAX_ARROWS:
                    raise InputError(f"{name} has more than the limit of {MAX_ARROWS:,} arrows.")
                label = _plain(arrow[1] or arrow[2] or "")
                for source in sources:
                    shapes[source].arrows += [Arrow(target, label, number) for target in targets]
                sources = targets
            if line and not line.startswith((";", "%%")):
                raise InputError(f"{name}:{number}: expected an arrow such as -->, found {line[:40]!r}.")
        if len(shapes) > MAX_NODES:
            raise InputError(f"{name} has more than the limit of {MAX_NODES:,} boxes.")
    return shapes


def _chart_lines(text: str, name: str) -> Iterator[tuple[int, str]]:
    """The numbered lines after the `flowchart` header. In Markdown, they end with the fenced block."""
    lines = text.split("\n")
    headers = [
        (index, found) for index, line in enumerate(lines) if (found := _HEADER.match(line[:MAX_LINE]))
    ]
    if not headers:
        raise InputError(f"{name}: no Mermaid flowchart. One begins with a line such as 'flowchart TD'.")
    if len(headers) > 1:
        raise InputError(f"{name}:{headers[1][0] + 1}: a second flowchart. Give each a file of its own.")
    ((start, header),) = headers
    lines[start] = lines[start][header.end() :]
    for number, line in enumerate(lines[start:], start + 1):
        if line.lstrip().startswith(("```", "~~~")):
            return
        yield number, line


def _read_nodes(line: str, shapes: dict[str, Shape], name: str, number: int) -> tuple[list[str], str]:
    ids = []
    while True:
        if (found := _NODE.match(line)) is None:
            raise InputError(f"{name}:{number}: expected a box such as A[text], found {line.strip()[:40]!r}.")
        ids.append(found[1])
        shape = shapes.setdefault(found[1], Shape(found[1], number))
        if text := _plain(next(filter(None, found.groups()[1:]), "")):
            if shape.text not in (found[1], text):
                raise InputError(
                    f"{name}:{number}: {found[1]} already reads {shape.text!r} (line {shape.line})."
                )
            if shape.text != text:
                shape.text, shape.line = text, number
        line = line[found.end() :]
        if not line.startswith("&"):
            return ids, line
        line = line[1:]


def _plain(text: str) -> str:
    text = re.sub(r"(?i)<br ?/?>|</?[biu]>|\\n", " ", text.strip().strip('"').strip("`"))
    return tidy(html.unescape(re.sub(r"(?<!&)#(\w+);", lambda m: f"&{'#' * m[1].isdigit()}{m[1]};", text)))
