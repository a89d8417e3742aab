"""Splitting text into search words. The two databases would do it differently, and neither splits Chinese."""

import re
import unicodedata
from functools import lru_cache

LONGEST_WORD = 64
MOST_TERMS = 64
# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul with its glued endings.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af]+)"
)
_ACCENTS_AND_VARIATION_SELECTORS = re.compile("[\u0300-\u036f\ufe00-\ufe0f]")
_Y_ENDING = re.compile(r"(?<=[a-z]{2})ie[sd]?$")  # copies, copied and cookie
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ings?|ed|es|e|(?<![su])s)$")
_DOUBLED_CONSONANT = re.compile(r"(?<=[a-z]{2}([bdgmnprt]))\1$|(?<=[a-z]{4}l)l$")  # the last letter of logg or cancell
STOP_WORDS = frozenset(
    """a about an and are as at be by can did do does for from how i in is it of on or s should that the there this to
    was we what when where which who why with you""".split()  # noqa: SIM905
)


class _Folding(dict[int, str]):
    """For `str.translate`: a letter or digit loses its case and accents, and anything else becomes a space."""

    def __missing__(self, code: int) -> str:
        bare = _ACCENTS_AND_VARIATION_SELECTORS.sub("", unicodedata.normalize("NFD", chr(code).casefold()))
        composed = unicodedata.normalize("NFC", bare)
        kept = (char if unicodedata.category(char)[0] in "LMN" else " " for char in composed)
        return self.setdefault(code, "".join(kept))


_FOLDING = _Folding()


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_FOLDING)


def indexed(text: str) -> list[str]:
    """The terms to index a text by. An unspaced script gives each character and each pair."""
    terms: list[str] = []
    for run in _runs(text):
        if _UNSPACED.match(run):
            terms += [*run, *_pairs(run)]
        else:
            terms.append(_stem(run[:LONGEST_WORD]))
    return terms


def query_terms(question: str) -> list[str]:
    """What to look for. Stop words count only in a question that has no others."""
    runs = _runs(question)
    runs = [run for run in runs if run not in STOP_WORDS] or runs
    terms = []
    for run in runs:
        if _UNSPACED.match(run):
            terms += _pairs(run) or [run]
        else:
            terms.append(_stem(run[:LONGEST_WORD]))
    return list(dict.fromkeys(terms))[:MOST_TERMS]


def required_substrings(query: str | None) -> list[str] | None:
    """What a folded text must all contain to match the query. None if nothing can match, as for mere punctuation."""
    wanted = [word[:LONGEST_WORD] for word in fold(query or "").split()[:MOST_TERMS]]
    if query and query.strip() and not wanted:
        return None
    return wanted


def _runs(text: str) -> list[str]:
    return _UNSPACED.sub(r" \1 ", fold(text)).split()


def _pairs(run: str) -> list[str]:
    return [run[place : place + 2] for place in range(len(run) - 1)]


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    """Strip English endings until none is left, so that "speeds" finds "speed", and "logging" finds "log"."""
    shorter = _ENDING.sub("", _Y_ENDING.sub("y", word))
    shorter = _DOUBLED_CONSONANT.sub("", shorter)
    if shorter == word:
        return word
    return _stem(shorter)
