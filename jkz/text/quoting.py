"""Showing text that someone else wrote, so that it cannot pass for jkz's own lines."""

import re
import unicodedata

_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u4e00-\u9fff]"  # Thai, Lao, Burmese, Khmer, CJK
_JOINERS = "[\u200c\u200d]"
_ARABIC_SIGNS = "[\u0600-\u0605\u06dd]"
_WORD_BREAK = f"(?<={_UNSPACED})\u200b|\u200b(?={_UNSPACED})"
# Only the flags of England, Scotland and Wales may use tag characters. Any other run of them could hide a message.
_TAG_BASE = 0xE0000
_FLAG_TAGS = ["".join(chr(_TAG_BASE + ord(letter)) for letter in f"gb{land}\x7f") for land in ("eng", "sct", "wls")]
_FLAG = f"\U0001f3f4(?:{'|'.join(_FLAG_TAGS)})"
_ORDINARY = re.compile(f"({_JOINERS}|{_ARABIC_SIGNS}|{_FLAG}|{_WORD_BREAK})")
# Writing needs only a few joiners or variation selectors in a row. A longer run could hide a message too.
_LONG_INVISIBLE_RUN = re.compile("[\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]{4,}")
_DIRECTION_MARKS = "\u200e\u200f\u061c"
_ISOLATES = "\u2066\u2067\u2068\u2069"
_ISOLATED = re.compile(f"[\u2066\u2067\u2068][^{_ISOLATES}]*\u2069")


def visible(text: str, *, keep: str = "") -> str:
    """Control characters, and those that hide or reorder text, are spelled out, unless they are in `keep`.

    Those that ordinary writing needs stay: joiners, flags, the breaks between Thai words, and the marks of direction
    in a text that has right-to-left letters.
    """
    text = _LONG_INVISIBLE_RUN.sub(lambda run: _escaped(run[0]), text)
    if text.isprintable():
        return text
    if _has_right_to_left(text):
        keep += _DIRECTION_MARKS

    def shown(character: str) -> str:
        if unicodedata.category(character) in ("Cc", "Cf", "Zl", "Zp") and character not in keep:
            return _escaped(character)
        return character

    parts = _ORDINARY.split(text)  # The ordinary ones are at the odd indexes.
    parts[::2] = ["".join(map(shown, part)) for part in parts[::2]]
    return "".join(parts)


def _escaped(characters: str) -> str:
    return ascii(characters)[1:-1]


def visible_prose(line: str) -> str:
    """As `visible`, for prose on a page. Soft hyphens stay.

    Isolates stay too, if all are paired and each right-to-left one holds right-to-left text.
    """
    keep = "\N{SOFT HYPHEN}"
    are_paired = set(_ISOLATES).isdisjoint(_ISOLATED.sub("", line))
    reversed_runs = [run for run in _ISOLATED.findall(line) if run.startswith("\N{RIGHT-TO-LEFT ISOLATE}")]
    if are_paired and all(map(_has_right_to_left, reversed_runs)):
        keep += _ISOLATES
    return visible(line, keep=keep)


def _has_right_to_left(text: str) -> bool:
    return any(c.isalpha() and unicodedata.bidirectional(c) in ("R", "AL") for c in text)


def quoted(text: str, indent: str = "  ") -> str:
    lines = text.replace("\r\n", "\n").strip("\n").expandtabs(4).split("\n")
    return "\n".join(f"{indent}| {visible(each)}".rstrip() for each in lines)
