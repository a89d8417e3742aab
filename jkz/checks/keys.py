"""Finding keys of known formats in the lines that a change adds.

Only detect-secrets' patterns are used. Its scanner is not, since that calls the network and obeys comments in the code.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from jkz.checks import touched
from jkz.config import git
from jkz.git import diffs
from jkz.git.repository import Repository

MOST_FOUND = 10
MOST_LINES = 2000  # that are searched at once
# A long line is read in overlapping pieces, since some patterns take quadratic time.
PIECE = 2000
OVERLAP = 400
PRIVATE_KEY = "Private Key"
# Formats that detect-secrets 1.5 lacks.
NEWER_FORMATS = {
    "Anthropic API Key": r"sk-ant-[a-z]+\d\d-[\w-]{80,}",
    "GitHub Token": r"github_pat_\w{80,}",
    "Google API Key": r"AIza[\w-]{35}(?![\w-])",
    "NPM tokens": r"npm_[A-Za-z0-9]{36}\b",
    "OpenAI Token": r"sk-(proj|svcacct|admin)-[\w-]{20,}T3BlbkFJ",
    PRIVATE_KEY: r"BEGIN ENCRYPTED PRIVATE KEY",
}
_KEY_BODY = re.compile(r"(?=[A-Za-z+/]*\d)[A-Za-z0-9+/]{24}|MII[A-Za-z0-9+/]{5}")
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


class Key(NamedTuple):
    """Where a key is, and of what kind. Its value is never kept."""

    path: str
    line: int
    kind: str


class Hunk(NamedTuple):
    """Lines that were added together."""

    path: str
    first_line: int
    lines: list[str]


def added(repository: Repository, base: str, commit: str) -> list[Key]:
    """The first keys in the change, outside the paths that the policy allows."""
    allowed = GitIgnoreSpec.from_lines(repository.policy.allow_keys)
    folder, variables = diffs.without_attributes(repository)
    options = ("-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--patch", "--unified=0")
    with git.output(folder, "diff-tree", *options, base, commit, variables=variables) as patch:
        hunks = (hunk._replace(path=touched.in_project(repository, hunk.path)) for hunk in _hunks(patch))
        found = (key for hunk in hunks if not allowed.match_file(hunk.path) for key in in_hunk(hunk))
        return list(dict.fromkeys(islice(found, MOST_FOUND)))


def _hunks(patch: Iterable[bytes]) -> Iterator[Hunk]:
    path = ""
    hunk = None
    for raw in patch:
        line = raw.decode(errors="replace").removesuffix("\n")
        if hunk and line.startswith(("diff ", "@@ ")):
            yield hunk
            hunk = None
        if hunk:
            if line.startswith("+"):
                hunk.lines.append(line[1:])
            if len(hunk.lines) == MOST_LINES:
                yield hunk
                hunk = Hunk(path, hunk.first_line + MOST_LINES - 1, hunk.lines[-1:])  # A private key spans two lines.
        elif line.startswith("+++ "):
            name = line.removeprefix("+++ ").removesuffix("\t")
            if name.startswith('"'):  # git quotes an unusual name as C does.
                name = ast.literal_eval(name)
            path = name.removeprefix("b/")
        elif start := _HUNK.match(line):
            hunk = Hunk(path, int(start[1]), [])
    if hunk:
        yield hunk


def in_hunk(hunk: Hunk) -> list[Key]:
    pieces = [
        (number, line[start : start + PIECE + OVERLAP])
        for number, line in enumerate(hunk.lines, hunk.first_line)
        for start in range(0, len(line), PIECE)
    ]
    text = "\n".join(piece for _, piece in pieces)
    found = {}
    for kind, pattern in _formats():
        matches = (match for match in pattern.finditer(text) if _is_a_key(kind, match))
        for match in islice(matches, MOST_FOUND):
            number = pieces[text.count("\n", 0, match.start())][0]
            found[number] = Key(hunk.path, number, kind)
    return sorted(found.values())


def _is_a_key(kind: str, match: re.Match[str]) -> bool:
    text = match.string
    if kind == PRIVATE_KEY:  # Code that reads keys has the heading too, but no body.
        return bool(_KEY_BODY.search(text, match.end(), match.end() + 200))
    before = text[max(0, match.start() - 2) : match.start()]
    starts_mid_word = before[-1:].isalnum() and not before.startswith("\\") and match[0][0].isalnum()
    ends_mid_word = match[0].isupper() and text[match.end() : match.end() + 1].isalnum()
    return not (starts_mid_word or ends_mid_word)


@cache
def _formats() -> list[tuple[str, re.Pattern[str]]]:
    """Left out are the detectors that guess by entropy or by a name, and those that match ordinary words and hashes."""
    from detect_secrets.plugins import (
        aws,
        azure_storage_key,
        discord,
        github_token,
        gitlab_token,
        mailchimp,
        npm,
        openai,
        private_key,
        pypi_token,
        sendgrid,
        slack,
        square_oauth,
        stripe,
        telegram_token,
    )

    detectors = [
        aws.AWSKeyDetector(),
        azure_storage_key.AzureStorageKeyDetector(),
        discord.DiscordBotTokenDetector(),
        github_token.GitHubTokenDetector(),
        gitlab_token.GitLabTokenDetector(),
        mailchimp.MailchimpDetector(),
        npm.NpmDetector(),
        openai.OpenAIDetector(),
        private_key.PrivateKeyDetector(),
        pypi_token.PypiTokenDetector(),
        sendgrid.SendGridDetector(),
        slack.SlackDetector(),
        square_oauth.SquareOAuthDetector(),
        stripe.StripeDetector(),
        telegram_token.TelegramBotTokenDetector(),
    ]
    known = [(detector.secret_type, pattern) for detector in detectors for pattern in detector.denylist]
    return known + [(kind, re.compile(pattern)) for kind, pattern in NEWER_FORMATS.items()]
