"""Reading knowledge files into chunks."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sagebench.engine.errors import InputError
from sagebench.engine.files.tables import TABLE_SUFFIXES, read_tables
from sagebench.engine.files.text import read_text
from sagebench.engine.knowledge.articles import article_entries, split_text
from sagebench.engine.knowledge.chunk import Chunk
from sagebench.engine.knowledge.entries import MAX_TITLE_CHARACTERS, Entry, tidy
from sagebench.engine.knowledge.json_files import JSON_SUFFIXES, json_entries, read_json
from sagebench.engine.knowledge.rows import table_entries
from sagebench.engine.knowledge.sources import MAX_BYTES, Source, find_sources

MAX_CHUNKS = 1_000_000
MAX_CHUNK_CHARACTERS = 1_500
READY_MADE = ".pieces.jsonl"
OPENING_CHARACTERS = 80  # an entry without a title is titled with this much of its text


def load_knowledge(paths: Sequence[Path]) -> list[Chunk]:
    chunks: list[Chunk] = []
    for source in find_sources(paths):
        before = len(chunks)
        for chunk in _chunks(source):
            chunks.append(chunk)
            if len(chunks) > MAX_CHUNKS:
                raise InputError(
                    f"With {source.path}, the knowledge passes the limit of {MAX_CHUNKS:,} pieces."
                )
        if len(chunks) == before and not source.in_folder:
            raise InputError(
                f"{source.path} holds no knowledge: it is empty, or has only a header or headings."
            )
    if paths and not chunks:
        raise InputError(f"The files in {', '.join(map(str, paths))} are all empty.")
    return chunks


def _chunks(source: Source) -> Iterator[Chunk]:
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


def _ready_made(path: Path) -> Iterator[Chunk]:
    """Chunks that come with their ids, which a regression sweep must keep."""
    given = read_json(path, MAX_BYTES)
    for number, each in enumerate(given if isinstance(given, list) else [given], 1):
        values = [each.get(key) for key in ("id", "title", "text")] if isinstance(each, dict) else [None]
        texts = [tidy(value) for value in values if isinstance(value, str)]
        if len(texts) < 3:
            raise InputError(f"{path}: piece {number} needs an 'id', a 'title' and a 'text'.")
        yield Chunk(*texts)


def _numbered(name: str, entries: Iterable[Entry]) -> Iterator[Chunk]:
    for number, entry in enumerate((entry for entry in entries if entry.text), 1):
        title = " ".join(tidy(entry.title).split())[:MAX_TITLE_CHARACTERS]
        parts = split_text(entry.text, MAX_CHUNK_CHARACTERS)
        for part, text in enumerate(parts, 1):
            place = f"{number}.{part}" if len(parts) > 1 else number
            yield Chunk(f"{name}#{place}", title or _opening(text), text)


def _opening(text: str) -> str:
    line = text.partition("\n")[0]
    return line if len(line) <= OPENING_CHARACTERS else line[:OPENING_CHARACTERS].rsplit(" ", 1)[0] + "..."
