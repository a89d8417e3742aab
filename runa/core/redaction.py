"""Mask secrets in the text of an error, in the forms that libraries write them in."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

MASK = "***"
_SHORTEST = 4  # Masking anything shorter would garble messages, and show what the secret is.
_LONGEST_PATTERN = 1024
_BASE64_RUN = re.compile(r"(?:[\w+/-]|%2[BbFf]|\\/)+(?:=|%3[Dd])*", re.ASCII)
_URL_SECRETS = re.compile(
    r"(?i)([?&][\w.-]{0,40}(?:token|secret|password|passwd|signature|sig|api[_-]?key|(?<=[?&])key)=)[^&\s'\"<>#]+"
    r"|(://[^/\s:@]{0,200}:)[^/\s@]{1,500}(?=@)"
)


def redacted(secrets: Iterable[str], text: str) -> str:
    for secret in sorted(set(secrets), key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = _without_base64(secret, _without_escaped(secret, text))
    return text


def without_url_secrets(text: str) -> str:
    """Mask a URL's password, and the values in its query that are named like a secret."""
    return _URL_SECRETS.sub(lambda found: (found[1] or found[2]) + MASK, text)


def _without_escaped(secret: str, text: str) -> str:
    data = _encoded(secret)
    forms = (secret, repr(secret)[1:-1], repr(data)[2:-1], json.dumps(secret)[1:-1], quote(data, ""), quote_plus(data))
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, MASK)
    if len(secret) > _LONGEST_PATTERN:
        return text
    return re.sub("".join(map(_character_pattern, secret)), MASK, text)


def _character_pattern(character: str) -> str:
    """Each library escapes another set of characters, so each may stand in any of its forms."""
    if character.isascii() and character.isalnum():
        return character
    percent = "".join(f"%(?:25)?{byte:02X}" for byte in _encoded(character))
    forms = {character, json.dumps(character)[1:-1], f"\\u{ord(character):04x}", "\\" + character}
    if character == " ":
        forms.add("+")
    literals = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    return f"(?>(?i:{percent}|{literals}))"  # Atomic, so that no text can make the search slow.


def _without_base64(secret: str, text: str) -> str:
    """The whole word goes, as in a `Basic` header, since the characters beside the secret's own hold bits of it."""
    cores = list(_base64_cores(_encoded(secret)))

    def masked(found: re.Match[str]) -> str:
        word = re.sub(r"(?i)_|%2F|\\/", "/", re.sub("(?i)-|%2B", "+", found[0]))
        if any(core in word for core in cores):
            return MASK
        return found[0]

    return _BASE64_RUN.sub(masked, text)


def _base64_cores(data: bytes) -> Iterator[str]:
    """The characters that depend on `data` alone, for each of the three places where it can start."""
    for offset in range(3):
        first = (offset * 8 + 5) // 6
        last = (offset + len(data)) * 8 // 6
        yield b64encode(bytes(offset) + data).decode()[first:last]


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
