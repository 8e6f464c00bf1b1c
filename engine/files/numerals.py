"""Numbers in a table of text, rewritten from any locale's spelling to 1234.5."""

import re

# A cell that is one number, with an optional comparison, currency and unit: ">= €1.234,50", "12 kg".
_CELL = re.compile(r"([<>=!≤≥$€£¥ ]*[-+]?)(\d(?:[\d.,'\xa0\u202f ]*\d)?)( ?[^\d,.]{0,4})")
_GROUP_SEPARATOR = r"['\xa0\u202f ]"
_DECIMAL_COMMA = re.compile(rf"(\d+|[1-9]\d{{0,2}}((\.|{_GROUP_SEPARATOR})\d{{3}})+)(,\d+)?")
_DECIMAL_POINT = re.compile(rf"(\d+|[1-9]\d{{0,2}}((,|{_GROUP_SEPARATOR})\d{{3}})+)(\.\d+)?")
_INNER_COMMA = re.compile(r"\d,\d")


class AmbiguousNumber(ValueError):
    def __init__(self, row: int, cell: str) -> None:
        super().__init__(
            f"the comma in {cell!r} may mark decimals or thousands, and no other number shows which. "
            f"Write {cell.replace(',', '.')} or {cell.replace(',', '')}."
        )
        self.row = row


def plain_numbers(rows: list[list[str]], may_be_lists: bool) -> None:
    """Rewrites, in place, the columns whose numbers hold commas. Columns of lists or prose stay as they are."""
    columns = [_numbers([row[at] for row in rows]) for at in range(len(rows[0]) if rows else 0)]
    marks = [_decimal_marks(column) for column in columns]
    in_file = set().union(*marks)
    for at, (column, own) in enumerate(zip(columns, marks, strict=True)):
        with_comma = next((row for row, match in column.items() if "," in match[2]), None)
        if with_comma is None:
            if in_file == {","}:  # without decimal commas in the file, "1 234" may well be a code
                for row, match in column.items():
                    rows[row][at] = f"{match[1]}{re.sub(_GROUP_SEPARATOR, '', match[2])}{match[3]}"
            continue
        shown = own or in_file
        # In a comma-separated file or a workbook, "1,2" may well be a list, so it stays as typed.
        if len(own) > 1 or (may_be_lists and shown != {"."} and not _are_amounts(column)):
            continue
        if len(shown) != 1:
            raise AmbiguousNumber(with_comma, rows[with_comma][at])
        (mark,) = shown
        for row, match in column.items():
            digits = re.sub(rf"[^\d{mark}]", "", match[2]).replace(mark, ".")
            rows[row][at] = f"{match[1]}{digits}{match[3]}"


def _numbers(cells: list[str]) -> dict[int, re.Match[str]]:
    found = {}
    for row, cell in enumerate(cells):
        match = _CELL.fullmatch(cell)
        if match and (_DECIMAL_COMMA.fullmatch(match[2]) or _DECIMAL_POINT.fullmatch(match[2])):
            found[row] = match
        elif "," in cell and _INNER_COMMA.search(cell):
            return {}
    return found


def _decimal_marks(column: dict[int, re.Match[str]]) -> set[str]:
    """The decimal marks that the column's unambiguous numbers use: "9,95" shows a comma, "1,234" nothing."""
    marks = set()
    for number in {match[2] for match in column.values()}:
        with_comma, with_point = _DECIMAL_COMMA.fullmatch(number), _DECIMAL_POINT.fullmatch(number)
        if not (with_comma and with_point):
            marks.add("," if with_comma else ".")
    return marks


def _are_amounts(column: dict[int, re.Match[str]]) -> bool:
    numbers = [match[2] for match in column.values()]
    return all(re.search(r",\d\d$", n) for n in numbers) or any(re.search(r"\D\d{3},", n) for n in numbers)
