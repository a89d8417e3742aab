"""Whether evidence cites lines that exist.

Honest evidence is full of things that look like `path:line`: addresses, times, image tags, the frames of a traceback.
Any of them that does exist counts for the evidence, but only a plain citation counts against it.
"""

import posixpath
import re
from typing import NamedTuple

from jkz.config import git
from jkz.git.repository import Repository

MOST_CITATIONS = 500
MOST_FILES = 50  # that are opened to count their lines
_URL = re.compile(r"://\S*")
_IN_PATH = r"\w./\\@+~-"
_CITATION = re.compile(rf"(?<![{_IN_PATH}])([{_IN_PATH}]{{1,300}}):(\d{{1,9}})(?!\w|\.\d)")
_UP_TO_ODD_CHARACTER = re.compile(rf".*[^{_IN_PATH}]", re.DOTALL)
_UP_TO_NON_ASCII = re.compile(r".*[^\x00-\x7f]")
_PORTS = frozenset({3000, 3306, 5000, 5432, 5672, 6379, 8000, 8080, 8443, 9000, 9092, 9200, 11211, 27017})
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{0,9}$")
_NOT_A_PROJECT_FILE = re.compile(
    r"^[/~]|^\.\./|(^|/)(site-packages|dist-packages|node_modules|\.?venv)/|^[^/]*@"
    r"|^[^/]*\.(com|org|net|io|dev|app|ai|co|cloud|edu|gov|info|eu|de|uk|fr|us|local|localhost|localdomain|internal|lan"
    r"|svc|test|example|invalid)(/|$)"
)
_STACK_FRAME = re.compile(r"^\s+(at|from) |^\s*at \S+ ?\(|:\d+: ?(in |$|\w*(Error|Exception|Warning)\b)")


class Citation(NamedTuple):
    """A `path:line` in some evidence. It is `plain` if it can hardly be anything else."""

    path: str
    line: int
    plain: bool


def find(evidence: str, top: str = "") -> list[Citation]:
    """`top` is the repository's folder. An absolute path outside it may be anything."""
    found: dict[Citation, None] = {}
    for text in _URL.sub(" ", evidence).splitlines():
        for match in _CITATION.finditer(text):
            path = posixpath.normpath(match[1].replace("\\", "/"))
            line = int(match[2])
            inside = path.removeprefix(f"{top}/") if top else path
            is_address = line in _PORTS and "/" not in path
            plain = _FILE_NAME.search(path) and not (is_address or _NOT_A_PROJECT_FILE.search(inside))
            found[Citation(path, line, bool(plain and not _STACK_FRAME.search(text[:1000])))] = None
            if words := _UP_TO_NON_ASCII.match(path):  # Chinese and Japanese put no space before a path.
                found[Citation(path[words.end() :], line, False)] = None
            if len(found) >= MOST_CITATIONS:
                return list(found)
    return list(found)


def any_exists(repository: Repository, commit: str, citations: list[Citation]) -> bool:
    """A path may leave out its first folders, as `export.py` does for `src/shop/export.py`."""
    by_name: dict[str, list[Citation]] = {}
    for citation in citations:
        by_name.setdefault(posixpath.basename(citation.path), []).append(citation)
    opened = 0
    prefix = repository.prefix
    for entry in git.stream(repository.top, "ls-tree", "-r", "-z", commit):
        about, _, path = entry.partition("\t")
        name = _end_of(path.rpartition("/")[2])
        lines = [each.line for each in by_name.get(name, ()) if each.line and _names(each.path, path, prefix)]
        if lines and about.split()[1] == "blob":
            opened += 1
            if opened > MOST_FILES or min(lines) <= _count_lines(repository, about.split()[2]):
                return True
    return False


def _end_of(path: str) -> str:
    """What `find` sees of a path with a space or a bracket in it: `id.tsx` of `routes/$id.tsx`."""
    if odd := _UP_TO_ODD_CHARACTER.match(path):
        return path[odd.end() :]
    return path


def _names(cited: str, path: str, prefix: str) -> bool:
    if path.startswith(prefix) and cited == _end_of(path):
        return True
    if cited.startswith("/"):  # in some checkout, whose folder is not known
        return cited.endswith(f"/{path}")
    if path in (cited, posixpath.normpath(prefix + cited)) or (cited[:2] in ("a/", "b/") and cited[2:] == path):
        return True
    return path.startswith(prefix) and path.endswith(f"/{cited}")


def _count_lines(repository: Repository, blob: str) -> int:
    count = 0
    last = b"\n"
    with git.output(repository.top, "cat-file", "blob", blob) as file:
        while piece := file.read(1 << 20):
            count = count + piece.count(b"\n")
            last = piece[-1:]
    return count + (last != b"\n")
