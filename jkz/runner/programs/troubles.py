"""Which errors are an account's or a vendor's trouble, and so never an issue's fault."""

import re
from enum import Enum


class Trouble(Enum):
    """Each value goes on from an agent's name. A limit and an outage pass, and the others need a person."""

    SIGNED_OUT = "is not signed in"
    ACCOUNT = "has an account that is out of credits, capped or refused"
    MODEL = "asks for a model that its vendor does not offer it"
    SETTINGS = "has a mistake in its own settings"
    LIMIT = "has reached a usage limit"
    OUTAGE = "got no answer from its vendor"

    @property
    def passes(self) -> bool:
        return self in (Trouble.LIMIT, Trouble.OUTAGE)


BY_STATUS = {
    401: Trouble.SIGNED_OUT,
    402: Trouble.ACCOUNT,
    403: Trouble.ACCOUNT,
    404: Trouble.MODEL,
    408: Trouble.OUTAGE,
    429: Trouble.LIMIT,
    500: Trouble.OUTAGE,
    502: Trouble.OUTAGE,
    503: Trouble.OUTAGE,
    504: Trouble.OUTAGE,
    529: Trouble.OUTAGE,
}
# The first match counts. Words come before the status, since vendors answer an empty account with 400 or 429 too.
# A mere limit's message may offer credits or mention billing, so neither word is enough.
BY_WORDS = {
    Trouble.SIGNED_OUT: r"missing environment variable|sign in again|not logged in|API key (not valid|is missing)",
    Trouble.ACCOUNT: (
        r"out of credits|credit balance|insufficient[ _](credits|balance|funds|quota)|spend(ing)? (cap|limit)"
        r"|specified (workspace )?API usage limits|quota exceeded\. check your plan|to use Codex with your"
    ),
    Trouble.MODEL: r"model_?not_?found|unknown model|\bmodel\b.{0,80}(not found|does not exist|is not supported)",
    Trouble.LIMIT: r"usage limit|rate[ _]limit|quota exceeded|too many requests",
    Trouble.OUTAGE: (
        r"at capacity|high demand|overloaded|service unavailable|stream disconnected|request timed out"
        r"|connection (failed|error)|fetch failed|error while reading the server response"
    ),
}
_STATUS = re.compile(r"(?:status|code|error)\W{1,4}([45]\d\d)\b", re.IGNORECASE)


def in_error(message: str, status: object = None) -> Trouble | None:
    """Give it only what a program says of its own failure, and never a model's or a tool's words."""
    for trouble, words in BY_WORDS.items():
        if re.search(words, message, re.IGNORECASE):
            return trouble
    if isinstance(status, int):
        return BY_STATUS.get(status)
    if named := _STATUS.search(message):
        return BY_STATUS.get(int(named[1]))
    return None
