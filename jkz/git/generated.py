"""Which files a tool wrote. They are shown last and shortest, and never hidden."""

from collections.abc import Callable

from jkz.config.git import GitError
from jkz.git import path_patterns
from jkz.git.repository import Repository

USUAL = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "*.lock.hcl", "pylock*.toml"),
    *("npm-shrinkwrap.json", "go.sum", "go.work.sum", "Package.resolved"),
    *("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*.snap", "*.generated.*", "*_generated.*"),
    *("*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py", "*.pb.go", "*.pb.cc", "*.pb.h", "*.g.dart", "*.Designer.cs"),
    *("node_modules/", "vendor/", "dist/", "__generated__/", "__snapshots__/"),
)
MARKED = {"linguist-generated", "linguist-generated=true"}
UNMARKED = {"-linguist-generated", "linguist-generated=false"}


def matcher(repository: Repository, base: str) -> Callable[[str], bool]:
    """The base's .gitattributes adds and removes patterns. A change's own cannot move its source to the end."""
    try:
        attributes = repository.git("cat-file", "blob", f"{base}:.gitattributes")
    except GitError:
        attributes = ""
    patterns = list(USUAL)
    for line in attributes.removeprefix("\ufeff").splitlines():
        pattern, *names = line.split() or [""]
        if MARKED.intersection(names):
            patterns.append(pattern)
        elif UNMARKED.intersection(names):
            patterns.append(f"!{pattern}")
    return path_patterns.matcher(patterns)
