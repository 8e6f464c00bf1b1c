"""The sheets of an Excel or OpenDocument file as grids of text."""

import datetime
import re
import zipfile
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from sagebench.engine.errors import InputError

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
MAX_EXPANSION = 20  # a workbook may unpack to this many times the limit on its file size
MAX_CELLS = 50_000_000  # including empty cells inside the used range, which the reader also keeps in memory

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')


@dataclass(frozen=True, slots=True)
class Sheet:
    name: str
    first_row: int
    grid: list[list[str]]
    merged: list[tuple[range, range]]  # row numbers, and indexes into a row of the grid


def is_workbook(path: Path) -> bool:
    """Decides by content: some exports name tab-separated text .xls, and people rename workbooks to .csv."""
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix.lower() in WORKBOOK_SUFFIXES and start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        raise InputError(f"{path} holds HTML or XML, not a workbook. Open it and save it as .xlsx.")
    return start.startswith(_SIGNATURES)


def read_sheets(path: Path, max_bytes: int) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes // 1_000_000} MB.")
    sheets = []
    try:
        _check_unpacked_size(path, max_bytes * MAX_EXPANSION)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            for about in workbook.sheets_metadata:
                if about.visible != SheetVisibleEnum.Visible:
                    continue
                sheet = workbook.get_sheet_by_name(about.name)
                top, left = sheet.start or (0, 0)
                grid = [[_text(value) for value in row] for row in sheet.to_python()]
                merged = [
                    (
                        range(first[0] + 1, last[0] + 2),
                        range(first[1] - left, min(last[1] - left + 1, sheet.width)),
                    )
                    for first, last in sheet.merged_cell_ranges or []
                    if 0 <= first[1] - left < sheet.width
                ]
                sheets.append(Sheet(about.name, top + 1, grid, merged))
    except PasswordError:
        raise InputError(f"{path} is protected by a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path} is damaged, locked by a password or not a workbook: {error}.") from None
    return sheets


def _check_unpacked_size(path: Path, limit: int) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limit:
            raise InputError(f"{path} unpacks to more than the limit of {limit // 1_000_000} MB.")
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/"):
                continue
            with archive.open(name) as part:
                corner = _LAST_CELL.search(part.read(4096))
            if corner and _column_number(corner[1]) * int(corner[2]) > MAX_CELLS:
                raise InputError(
                    f"{path}: a sheet reaches to cell {corner[1].decode()}{corner[2].decode()}, past the limit of "
                    f"{MAX_CELLS:,} cells. Delete the rows and columns beyond the table."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _text(value: object) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        # Excel shows 15 digits, which hides the binary noise of 0.1 + 0.2.
        return format(Decimal(f"{value:.15g}"), "f")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)
