"""The terms by which texts are searched and matched, in English and Chinese."""

import re
import unicodedata
from functools import lru_cache

_RUN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_PUNCTUATION_TO_SPACE = {code: code if chr(code).isalnum() else 32 for code in range(128)}
_STOP_WORDS = frozenset(
    """a about also am an and any are as at be been but by can could d did do does for from had has have hello hi
    how i if in is it its just ll m me my of on or our please re s so t than thank thanks that the their them then
    there these they this those to us ve was we were what when where which who why will with would you your
    的 了 吗 呢 吧 啊 是 我 你 您 们 在 和 有 这 那 个 请 么""".split()  # noqa: SIM905
)


def terms(text: str) -> list[str]:
    """Stemmed words without accents. Chinese has no spaces, so its terms are characters and adjacent pairs."""
    if text.isascii():
        return [
            _stem(word)
            for word in text.lower().translate(_PUNCTUATION_TO_SPACE).split()
            if word not in _STOP_WORDS
        ]
    found: list[str] = []
    for run in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if "\u3040" <= run[0] <= "\u9fff":
            found += (character for character in run if character not in _STOP_WORDS)
            found += (run[at : at + 2] for at in range(len(run) - 1))
        elif run not in _STOP_WORDS:
            found.append(_stem(run))
    return found


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    import snowballstemmer  # it loads every language, and most runs have no knowledge

    if not word.isascii():
        word = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c)) or word
    # A stemmer keeps state while it works, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word)) if word.isalpha() else word
