"""Knowledge as pieces: a catalogue row, an FAQ entry, or a section of an article."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sagebench.engine.errors import InputError
from sagebench.engine.knowledge.articles import article_entries, split_text
from sagebench.engine.knowledge.entries import MAX_TITLE_CHARACTERS, Entry, tidy
from sagebench.engine.knowledge.json_files import JSON_SUFFIXES, json_entries, read_json
from sagebench.engine.knowledge.rows import table_entries
from sagebench.engine.knowledge.sources import MAX_BYTES, Source, find_sources
from sagebench.engine.tables import TABLE_SUFFIXES, read_tables
from sagebench.engine.textfile import read_text

MAX_PIECES = 1_000_000
MAX_PIECE_CHARACTERS = 1_500
READY_MADE = ".pieces.jsonl"
OPENING_CHARACTERS = 80  # of a text that has to serve as its own title


@dataclass(frozen=True, slots=True)
class Piece:
    """The text need not repeat the title, so show both."""

    id: str  # the file, '#', and the entry's place in it: faq.md#3, or faq.md#3.2 for a long entry's second part
    title: str
    text: str

    @property
    def source(self) -> str:
        return self.id.rpartition("#")[0]


def load_knowledge(paths: Sequence[Path]) -> list[Piece]:
    pieces: list[Piece] = []
    for source in find_sources(paths):
        before = len(pieces)
        for piece in _pieces(source):
            pieces.append(piece)
            if len(pieces) > MAX_PIECES:
                raise InputError(
                    f"With {source.path}, the knowledge passes the limit of {MAX_PIECES:,} pieces."
                )
        if len(pieces) == before and not source.in_folder:
            raise InputError(
                f"{source.path} holds no knowledge: it is empty, or has only a header or headings."
            )
    if paths and not pieces:
        raise InputError(f"The files in {', '.join(map(str, paths))} are all empty.")
    return pieces


def _pieces(source: Source) -> Iterator[Piece]:
    path, suffix = source.path, source.path.suffix.lower()
    if path.name.endswith(READY_MADE):
        yield from _ready_made(path)
    elif suffix in TABLE_SUFFIXES:
        tables = [table for table in read_tables(path, MAX_BYTES) if table.rows]
        for table in tables:
            yield from _numbered(
                f"{source.name}/{table.name}" if len(tables) > 1 else source.name, table_entries(table)
            )
    elif suffix in JSON_SUFFIXES:
        yield from _numbered(source.name, json_entries(read_json(path, MAX_BYTES)))
    else:
        text = read_text(path, MAX_BYTES)
        if "\0" in text:
            raise InputError(f"{path}: this is not a text file: it holds a zero byte.")
        yield from _numbered(source.name, article_entries(text))


def _ready_made(path: Path) -> Iterator[Piece]:
    """Pieces that keep their ids, as a regression sweep needs them."""
    given = read_json(path, MAX_BYTES)
    for number, each in enumerate(given if isinstance(given, list) else [given], 1):
        values = [each.get(key) for key in ("id", "title", "text")] if isinstance(each, dict) else [None]
        texts = [tidy(value) for value in values if isinstance(value, str)]
        if len(texts) < 3:
            raise InputError(f"{path}: piece {number} needs an 'id', a 'title' and a 'text'.")
        yield Piece(*texts)


def _numbered(name: str, entries: Iterable[Entry]) -> Iterator[Piece]:
    for number, entry in enumerate((entry for entry in entries if entry.text), 1):
        title = " ".join(tidy(entry.title).split())[:MAX_TITLE_CHARACTERS]
        parts = split_text(entry.text, MAX_PIECE_CHARACTERS)
        for part, text in enumerate(parts, 1):
            place = f"{number}.{part}" if len(parts) > 1 else number
            yield Piece(f"{name}#{place}", title or _opening(text), text)


def _opening(text: str) -> str:
    line = text.partition("\n")[0]
    return line if len(line) <= OPENING_CHARACTERS else line[:OPENING_CHARACTERS].rsplit(" ", 1)[0] + "..."
