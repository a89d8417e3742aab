"""Splitting text into search words. The two databases would do it differently, and neither splits Chinese."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

LONGEST_WORD = 64
MOST_TERMS = 64
# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul with its glued endings.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af]+)"
)
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ings?|ed|es|e|(?<![su])s)$")
_DOUBLED = re.compile(r"(?<=[a-z]{2})([bdgmnprt])\1$|(?<=[a-z]{4})(l)l$")
_FILLER = re.compile(
    "a|about|an|and|are|as|at|be|by|can|did|do|does|for|from|how|i|in|is|it|of|on|or|s|should|that|the|there|this|to"
    "|was|we|what|when|where|which|who|why|with|you"
)


class _Folding(dict[int, str]):
    """For `str.translate`: a letter or digit loses its case and accents, and anything else becomes a space."""

    def __missing__(self, code: int) -> str:
        bare = re.sub("[\u0300-\u036f\ufe00-\ufe0f]", "", unicodedata.normalize("NFD", chr(code).casefold()))
        kept = (char if unicodedata.category(char)[0] in "LMN" else " " for char in unicodedata.normalize("NFC", bare))
        return self.setdefault(code, "".join(kept))


_FOLDING = _Folding()


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_FOLDING)


def indexed(text: str) -> list[str]:
    """A text's words. An unspaced script gives each character and each pair."""
    return [word for run in _runs(text) for word in ([*run, *_pairs(run)] if _UNSPACED.match(run) else [_stem(run)])]


def terms(question: str) -> list[str]:
    """What to look for. Words such as "what" and "the" count only in a question that has no others."""
    runs = list(_runs(question))
    runs = [run for run in runs if not _FILLER.fullmatch(run)] or runs
    found = (word for run in runs for word in (_pairs(run) or [run] if _UNSPACED.match(run) else [_stem(run)]))
    return list(dict.fromkeys(found))[:MOST_TERMS]


def fragments(query: str | None) -> list[str] | None:
    """What a folded text must all contain to match the query. None if nothing can match, as for mere punctuation."""
    wanted = [word[:LONGEST_WORD] for word in fold(query or "").split()[:MOST_TERMS]]
    if query and query.strip() and not wanted:
        return None
    return wanted


def _runs(text: str) -> Iterator[str]:
    return iter(_UNSPACED.sub(r" \1 ", fold(text)).split())


def _pairs(run: str) -> list[str]:
    return [run[place : place + 2] for place in range(len(run) - 1)]


def _stem(word: str) -> str:
    return _short_stem(word[:LONGEST_WORD])


@lru_cache(maxsize=8192)
def _short_stem(word: str) -> str:
    """Strip English endings, just enough that "caching" finds "cache", and "log" finds "logging"."""
    stem = _ENDING.sub("", re.sub("ie[sd]$", "y", word))
    return _DOUBLED.sub(r"\1\2", stem)
