"""A diff that fits its room: source first, generated files last, and each file cut by itself."""

from collections.abc import Sequence
from typing import IO, NamedTuple

from jkz.config import git
from jkz.git import generated, patches
from jkz.git.diffs import DIFF, RENAMES, without_attributes
from jkz.git.patches import Part
from jkz.git.repository import Repository

LEAST_BYTES = 500  # of a file that is cut. Where the room is too small for that, the last files are left out.
NOTE_BYTES = 60  # kept free for each note on a cut


class Room(NamedTuple):
    """The bytes of the whole diff, and of one generated file in it."""

    total: int
    generated_file: int


class Excerpt(NamedTuple):
    """A line in brackets marks each cut. No line of a file looks like one, since each has a sign in front."""

    text: str
    is_cut: bool


def of_diff(repository: Repository, start: str, end: str, room: Room) -> Excerpt:
    is_generated = generated.matcher(repository, start)
    files = patches.in_git_order(repository, start, end)
    folder, variables = without_attributes(repository)
    with git.output(folder, *DIFF, *RENAMES, "--patch", start, end, variables=variables) as output:
        source: list[Part] = []
        others: list[Part] = []
        for file, part in zip(files, patches.parts(output), strict=True):
            group = others if is_generated(file.path) else source
            group.append(part)
        left = room.total - NOTE_BYTES
        wanted = [min(part.size, room.generated_file) for part in others]
        reserved = min(sum(wanted), room.total // 10)
        allowed = _share([part.size for part in source], left - reserved)
        allowed += _share(wanted, left - sum(allowed))
        shown = [(part, most) for part, most in zip(source + others, allowed, strict=True) if most]
        pieces = [_read(output, part, most) for part, most in shown]
    left_out = len(files) - len(shown)
    if left_out:
        pieces.append(f"[Files that are not shown: {left_out}]\n")
    return Excerpt("".join(pieces), bool(left_out) or any(most < part.size for part, most in shown))


def _share(sizes: Sequence[int], room: int) -> list[int]:
    """The bytes that each file gets. Small files are whole, and the large ones share what is left equally."""
    count = 0
    needed = 0
    for size in sizes:
        needed += min(size, LEAST_BYTES)
        if needed > room:
            break
        count += 1
    allowed = [0] * len(sizes)
    for done, index in enumerate(sorted(range(count), key=sizes.__getitem__)):
        allowed[index] = min(sizes[index], room // (count - done))
        room -= allowed[index]
    return allowed


def _read(output: IO[bytes], part: Part, most: int) -> str:
    output.seek(part.offset)
    if most >= part.size:
        return output.read(part.size).decode(errors="replace")
    start, newline, _ = output.read(max(0, most - NOTE_BYTES)).rpartition(b"\n")
    whole_lines = start + newline
    missing = part.lines - whole_lines.count(b"\n")
    return f"{whole_lines.decode(errors='replace')}[Lines of this file that are not shown: {missing}]\n"
