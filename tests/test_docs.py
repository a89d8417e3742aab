"""The manual's examples, each page in a scratch folder of its own.

A block whose first line is `# name.ext` is saved as that file. Any other `python` block is run. In a `console` block,
each `$ command` is run and its output compared, with `...` for anything; one that ends in `&` runs until the page ends.
"""

import doctest
import re
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.processes import Process, run, until

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
WITH_EXAMPLES = [page for page in PAGES if re.search("```(console|python)", page.read_text("utf-8"))]


def matches(expected, output):
    return doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)


class Shell:
    """Exported variables and the working directory last from one command to the next."""

    def __init__(self, home, servers):
        self.folder = home / "project"
        self.folder.mkdir()
        (self.folder / "docs").symlink_to(ROOT / "docs")
        self.options = {
            "cwd": self.folder,
            "env": {"HOME": home, "XDG_STATE_HOME": home / "state", "XDG_CONFIG_HOME": home / ".config"},
        }
        self.servers = servers

    def check(self, command, expected):
        restore = "exec 2>&1; [ -f ~/.session ] && . ~/.session"
        if command.endswith("&"):
            server = self.servers.enter_context(
                Process(["bash", "-c", f"{restore}; exec {command[:-1]}"], **self.options)
            )
            output = until(lambda: server.lines.get(timeout=60), command).decode()
            expected = expected.partition("\n")[0]
        else:
            save = "{ export -p; printf 'cd %q' \"$PWD\"; } > ~/.session"
            output = run(["bash", "-c", f"{restore}; {command}\n{save}"], **self.options).stdout
        assert matches(expected, output), f"$ {command}\n{output}"


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_do_what_the_page_says(page, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        text = re.sub(r"(?<=[ :])8000\b", str(free.getsockname()[1]), page.read_text("utf-8"))
    with ExitStack() as servers:
        shell = Shell(tmp_path, servers)
        for block in MarkdownIt().parse(text):
            if block.type == "fence" and (named := re.match(r"# ([\w./-]+\.\w+)\n", block.content)):
                (shell.folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
                (shell.folder / named[1]).write_text(block.content, "utf-8")
            elif block.info == "python":
                done = run([sys.executable, "-c", block.content], **shell.options)
                assert done.returncode == 0, done.stderr
            elif block.info == "console":
                for step in re.split(r"^\$ ", block.content, flags=re.MULTILINE)[1:]:
                    shell.check(*re.split(r"(?<!\\)\n", step, maxsplit=1))


@each_page
def test_links_lead_somewhere(page):
    inline = [child for token in MarkdownIt().parse(page.read_text("utf-8")) for child in token.children or ()]
    targets = [
        token.attrs.get("href") or token.attrs["src"] for token in inline if token.type in ("link_open", "image")
    ]
    assert [each for each in targets if "://" not in each and not (page.parent / each.partition("#")[0]).exists()] == []
