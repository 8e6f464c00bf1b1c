"""Reading a text file in whatever encoding its author's editor chose."""

import codecs
from pathlib import Path

from sagebench.engine.errors import InputError

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / 1_000_000:g} MB.")
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError as error:
        text = _decode_legacy(data, path, line=data.count(b"\n", 0, error.start) + 1)
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) > 1 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def _decode_legacy(data: bytes, path: Path, line: int) -> str:
    from charset_normalizer import from_bytes

    # Among all code pages a guess from a few letters is often wrong; between these two it is not.
    match = from_bytes(data, cp_isolation=["cp1252", "gb18030"]).best()
    if match is None:
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.")
    return str(match)
