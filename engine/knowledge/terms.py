"""The terms by which texts are searched and matched, in English and Chinese."""

import re
import unicodedata
from functools import lru_cache

_RUN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_ASCII_GAPS = {code: code if chr(code).isalnum() else 32 for code in range(128)}
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|(?<![su])s|(?<=[sxh])es)$")
_FILLERS = frozenset(
    """a about also am an and any are as at be been but by can could d did do does for from had has have hello hi
    how i if in is it its just ll m me my of on or our please re s so t than thank thanks that the their them then
    there these they this those to us ve was we were what when where which who why will with would you your
    的 了 吗 呢 吧 啊 是 我 你 您 们 在 和 有 这 那 个 请 么""".split()  # noqa: SIM905
)


def terms(text: str) -> list[str]:
    """Words without their endings and accents. Chinese has no spaces, so it gives characters and their pairs."""
    if text.isascii():
        return [_stem(word) for word in text.lower().translate(_ASCII_GAPS).split() if word not in _FILLERS]
    found: list[str] = []
    for run in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if "\u3040" <= run[0] <= "\u9fff":
            found += (character for character in run if character not in _FILLERS)
            found += (run[at : at + 2] for at in range(len(run) - 1))
        elif run not in _FILLERS:
            found.append(_stem(run))
    return found


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    if not word.isascii():
        word = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c)) or word
    if not word.isalpha():
        return word
    word = _ENDING.sub("", word)
    # So that ship and shipp(ing), size and siz(ed), battery and batterie(s) meet.
    if len(word) > 3 and (word[-1] == "e" or word[-1] == word[-2]):
        word = word[:-1]
    return word[:-1] + "i" if len(word) > 3 and word[-1] == "y" else word
