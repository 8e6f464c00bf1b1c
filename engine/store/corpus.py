"""The texts that a run keeps beside its records: the knowledge, and a sample of real customers' messages."""

import gzip
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import orjson

from sagebench.engine.errors import InputError
from sagebench.engine.knowledge.chunk import Chunk
from sagebench.engine.store.folder import RunFolder

KNOWLEDGE = "knowledge.json.gz"
REAL_MESSAGES = "real_messages.json.gz"


def encode(items: Sequence[Chunk] | Sequence[str]) -> bytes:
    return gzip.compress(orjson.dumps(items), compresslevel=1, mtime=0)


def digest(chunks: Sequence[Chunk]) -> str | None:
    return (
        f"{len(chunks)} pieces, {blake2b(orjson.dumps(chunks), digest_size=6).hexdigest()}"
        if chunks
        else None
    )


def stored_knowledge(folder: RunFolder) -> list[Chunk]:
    return (
        [Chunk(**chunk) for chunk in _read(folder, KNOWLEDGE)]
        if folder.manifest().customers.knowledge
        else []
    )


def stored_real_messages(folder: RunFolder) -> list[str]:
    return _read(folder, REAL_MESSAGES) if folder.manifest().customers.real_messages else []


def _read(folder: RunFolder, name: str) -> list[Any]:
    try:
        return list(orjson.loads(gzip.decompress(folder.storage.read(name))))
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"Cannot read {folder.location}/{name}: {error}") from None
