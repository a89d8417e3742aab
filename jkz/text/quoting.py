"""Showing text that someone else wrote, so that it cannot pass for jkz's own lines."""

import re
import unicodedata

_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u4e00-\u9fff]"  # Thai, Lao, Burmese, Khmer, CJK
# Other runs of tag characters could carry a hidden message.
_FLAGS = "|".join("".join(chr(0xE0000 + ord(c)) for c in f"gb{land}\x7f") for land in ("eng", "sct", "wls"))
_ORDINARY = f"([\u200c\u200d\u0600-\u0605\u06dd]|\U0001f3f4(?:{_FLAGS})|(?<={_UNSPACED})\u200b|\u200b(?={_UNSPACED}))"
_DIRECTION_MARKS = "\u200e\u200f\u061c"
_ISOLATES = "\u2066\u2067\u2068\u2069"
_ISOLATED = re.compile(f"[\u2066\u2067\u2068][^{_ISOLATES}]*\u2069")


def visible(text: str, *, keep: str = "") -> str:
    """Control characters, and those that hide or reorder text, are spelled out, unless they are in `keep`.

    Those that ordinary writing needs stay: joiners, flags, the breaks between Thai words, and the marks of direction
    in a text that has right-to-left letters.
    """
    if text.isprintable():
        return text
    if _has_right_to_left(text):
        keep += _DIRECTION_MARKS

    def spelled(c: str) -> str:
        hides = unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp") and c not in keep
        return ascii(c)[1:-1] if hides else c

    parts = re.split(_ORDINARY, text)
    return "".join(part if number % 2 else "".join(map(spelled, part)) for number, part in enumerate(parts))


def readable(line: str) -> str:
    """As `visible`, for prose on a page. Soft hyphens stay, and so do isolates that are paired and have a purpose."""
    is_paired = set(_ISOLATES).isdisjoint(_ISOLATED.sub("", line))
    reverses_nothing = all(_has_right_to_left(run) for run in _ISOLATED.findall(line) if run[0] == "\u2067")
    isolates = _ISOLATES if is_paired and reverses_nothing else ""
    return visible(line, keep="\N{SOFT HYPHEN}" + isolates)


def _has_right_to_left(text: str) -> bool:
    return any(c.isalpha() and unicodedata.bidirectional(c) in ("R", "AL") for c in text)


def quoted(text: str, indent: str = "  ") -> str:
    lines = text.replace("\r\n", "\n").strip("\n").expandtabs(4).split("\n")
    return "\n".join(f"{indent}| {visible(each)}".rstrip() for each in lines)
