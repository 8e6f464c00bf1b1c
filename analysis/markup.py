"""Tables in Markdown and LaTeX, with every cell kept as text."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

_LINE_BREAKS_AND_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
# An underscore inside a word is no emphasis, and names are full of them.
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # LaTeX would read these as arguments of the preceding \\
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def one_line(text: str) -> str:
    return _LINE_BREAKS_AND_CONTROLS.sub(" ", text)


def markdown_text(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", one_line(text))


def latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX_SIGNS)


def markdown_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[str]
) -> Iterator[str]:
    yield f"| {' | '.join(map(markdown_text, headers))} |\n"
    yield f"| {' | '.join('---' if header in left else '---:' for header in headers)} |\n"
    for row in rows:
        yield f"| {' | '.join(map(markdown_text, row))} |\n"


def latex_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[str]
) -> Iterator[str]:
    yield "% Needs \\usepackage{booktabs}\n"
    yield f"\\begin{{tabular}}{{{''.join('l' if header in left else 'r' for header in headers)}}}\n\\toprule\n"
    yield f"{' & '.join(map(latex_text, headers))} \\\\\n\\midrule\n"
    for row in rows:
        yield f"{' & '.join(map(latex_text, row))} \\\\\n"
    yield "\\bottomrule\n\\end{tabular}\n"
