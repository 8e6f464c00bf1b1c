"""Decoding text files, above all those that detectors tend to misread: short UTF-8, and sparse Chinese."""

from random import Random

import pytest

from sagebench.engine.errors import InputError
from sagebench.engine.files.text import read_text

MAX_BYTES = 20_000_000
WESTERN = "id: hotel\ntitle: Café Müller\nabout: The guest\u2019s room costs €120, or £100 at 20°C.\n"
CHINESE = "id: shop\ntitle: 退款\nabout: 收货后七天内可以退货\n"
MOSTLY_ENGLISH = CHINESE + "".join(
    f"step{number}: Ask the customer whether the parcel has arrived.\n" for number in range(12)
)
# Latin, Greek and Cyrillic, Hebrew and Arabic, Thai, symbols, CJK, Hangul, emoji
SCRIPTS = [
    *((0x20, 0x7F), (0xA0, 0x250), (0x370, 0x500), (0x590, 0x700), (0xE00, 0xE80)),
    *((0x2000, 0x2800), (0x3000, 0xA000), (0xAC00, 0xD7A4), (0x1F300, 0x1FA00)),
]


def read(tmp_path, data):
    (tmp_path / "file.txt").write_bytes(data)
    return read_text(tmp_path / "file.txt", MAX_BYTES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "x",
        "é",
        "≥",
        "😀",
        "👍🏽 ✓ → ★★★",
        "title: à ≥",
        "title: مرحبا",
        "é 退款 Привет",
        "# coding: gbk\né",
    ],
)
def test_short_utf8(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == text


def test_any_utf8_reads_as_written(tmp_path):
    random = Random(0)
    for _ in range(1_000):
        scripts = random.sample(SCRIPTS, random.randint(1, 3))
        length = random.choice([1, 2, 5, 20, 300])
        characters = "".join(chr(random.randrange(*random.choice(scripts))) for _ in range(length))
        text = random.choice(["{}", "id: shop\ntitle: {}\n", MOSTLY_ENGLISH + "{}"]).format(characters)
        assert read(tmp_path, text.encode(random.choice(["utf-8", "utf-8-sig"]))) == text


def test_a_large_file_with_one_accent_at_its_end(tmp_path):
    text = "sku,name\n" * 1_200_000 + "é"
    assert read(tmp_path, text.encode()).endswith("name\né")


@pytest.mark.parametrize("text", [WESTERN, CHINESE], ids=["western", "chinese"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_names_the_encoding(tmp_path, text, encoding):
    assert read(tmp_path, f"\ufeff{text}".encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (WESTERN, "utf-16-le"),
        (WESTERN, "utf-16-be"),
        (WESTERN, "cp1252"),
        (CHINESE, "gb18030"),
        (MOSTLY_ENGLISH, "gb18030"),
    ],
    ids=["utf-16-le", "utf-16-be", "cp1252", "gb18030", "sparse gb18030"],
)
def test_without_a_byte_order_mark(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == text


def test_bytes_that_fit_no_encoding_are_refused_with_their_line(tmp_path):
    with pytest.raises(InputError, match=r"file\.txt:2: this is not UTF-8 text"):
        read(tmp_path, b"id: shop\ntitle: \x81 \x8d\n")
