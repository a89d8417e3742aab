"""What stands behind a check's command: its npm scripts, its make rules, and the files that these run."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
RECIPE_FILES = {"just": ("justfile", "Justfile"), "task": ("Taskfile.yml", "Taskfile.yaml"), "rake": ("Rakefile",)}
SHELLS = ("sh", "bash", "dash", "zsh", "source", ".")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node|tsx|ts-node|ruby|perl|php|pwsh|\$[({]?\w+[)}]?")
# Options whose value is a file that configures a runner, or that it loads first.
FILE_OPTIONS = ("-c", "--config", "--config-file", "-r", "--require", "--import", "--rcfile", "-f", "--file")
_ASSIGNMENT = re.compile(r"(?:export |override )?([\w.-]+)\s*[:?+!]*=")
_RULE = re.compile(r"([^\s:#][^:#]*)::?([^#]*)")

Reader = Callable[[str], str | None]


@dataclass
class Behind:
    """`files` count whole. `parts` has the lines that count of package.json and of a Makefile."""

    files: set[str] = field(default_factory=set)
    parts: dict[str, set[str]] = field(default_factory=dict)


def used_by(commands: Iterable[Sequence[str]], read: Reader) -> Behind:
    """`read` gives a file's text, by its path in the project."""
    follower = _Follower(read)
    for words in commands:
        follower.follow(words)
    return follower.found


class _Follower:
    def __init__(self, read: Reader) -> None:
        self.read = read
        self.found = Behind()

    def follow_text(self, text: str) -> None:
        for command in re.split(r"[;&|\n]+", text.replace("\\\n", " ")):
            try:
                words = shlex.split(command.strip().lstrip("@-+"), comments=True)
            except ValueError:
                words = command.split()
            self.follow([word for word in words if not re.match(r"\w+=", word)])

    def follow(self, words: Sequence[str]) -> None:
        if words and "/" in words[0]:
            self._add_script(words[0])
        for index, word in enumerate(words):
            program = posixpath.basename(word)
            rest = words[index + 1 :]
            pairs = pairwise(words[index:])
            operands = [each for before, each in pairs if not each.startswith("-") and before not in FILE_OPTIONS]
            option, _, value = word.partition("=")
            if program in PACKAGE_MANAGERS:
                self._follow_npm(operands)
            elif program in ("make", "gmake", "$(MAKE)"):
                self._follow_make([each for each in operands if "=" not in each])
            elif program in RECIPE_FILES:
                self.found.files.update(RECIPE_FILES[program])
            elif program in SHELLS and rest[1:] and re.fullmatch(r"-\w*c", rest[0]):
                self.follow_text(rest[1])
            elif program in SHELLS and operands and (index == 0 or program != "."):
                self._add_script(operands[0], is_shell=True)
            elif _INTERPRETER.fullmatch(program) and operands and not {"-m", "-c", "-e", "--test"} & set(rest):
                self._add_script(operands[0])
            elif option in FILE_OPTIONS and (value or rest):
                self._add_script(value or rest[0])

    def _add_script(self, word: str, *, is_shell: bool = False) -> None:
        path = posixpath.normpath(word)
        if path in self.found.files or posixpath.isabs(path) or not re.fullmatch(r"[\w./@+ -]+", path):
            return
        self.found.files.add(path)
        text = self.read(path) or ""
        if is_shell or re.match(r"#!.*\b(ba|da|z)?sh\b", text):
            self.follow_text(text)

    def _is_new(self, file: str, part: str) -> bool:
        parts = self.found.parts.setdefault(file, set())
        is_new = part not in parts
        parts.add(part)
        return is_new

    def _follow_npm(self, operands: list[str]) -> None:
        self.found.files.add(".npmrc")  # It can name the shell that runs a script.
        try:
            scripts = dict(json.loads(self.read("package.json") or "{}")["scripts"])
        except (ValueError, KeyError, TypeError):
            return
        wanted = ["test" if word == "t" else word for word in operands]
        patterns = [re.escape(word).replace(r"\*", ".*") for word in wanted]
        for name, script in scripts.items():
            is_run = any(re.fullmatch(f"(pre|post)?{pattern}", name) for pattern in patterns)
            if is_run and self._is_new("package.json", f"{name}: {script}"):
                self.follow_text(str(script))

    def _follow_make(self, targets: list[str]) -> None:
        for name in MAKEFILES:
            if text := self.read(name):
                for block in _make_blocks(text, targets):
                    if self._is_new(name, block):
                        self.follow_text(block.partition("\n")[2])
                return


def _make_blocks(text: str, targets: list[str]) -> Iterator[str]:
    """The rules that the targets need, the variables that those use, and the lines that bear on every rule."""
    blocks: dict[str, list[str]] = {}
    general = []
    first_target: list[str] = []
    for block in re.split(r"\n(?!\t)", re.sub(r"(?m)^#.*\n|^\s*\n", "", text.replace("\\\n", " "))):
        if assignment := _ASSIGNMENT.match(block):
            names = [assignment[1]]
            if block.startswith("export ") or assignment[1] in ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".DEFAULT_GOAL"):
                general.append(block)
        elif rule := _RULE.match(block):
            names = rule[1].split()
            if not names[0].startswith("."):
                first_target = first_target or names[:1]
            elif names[0] != ".PHONY":
                general.append(block)
        else:
            names = []
            general.append(block)
        for name in names:
            blocks.setdefault(name, []).append(block)
    yield from filter(None, general)
    waiting = [*(targets or first_target)]
    while waiting:
        for block in blocks.pop(waiting.pop(), []):
            yield block.rstrip()
            waiting += re.findall(r"\$[({]([\w.-]+)", block)
            if not _ASSIGNMENT.match(block):
                waiting += block.partition("\n")[0].partition(":")[2].split()
