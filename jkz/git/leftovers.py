"""Telling what tools leave behind, such as caches and build output, from an agent's work."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

# Nobody means to commit these, whether or not git ignores them.
_CACHES = GitIgnoreSpec.from_lines(
    [
        *("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", "*.egg-info/"),
        *(".venv/", ".tox/", ".nox/", ".gradle/", ".DS_Store", ".coverage", ".coverage.*", ".eslintcache"),
    ]
)
# These are output where git ignores them.
_OUTPUT = GitIgnoreSpec.from_lines(
    [
        *("node_modules/", "site-packages/", "venv/", ".cache/", ".yarn/", ".pnpm-store/", ".bundle/", ".terraform/"),
        *("dist/", "coverage/", "htmlcov/", ".nyc_output/", ".next/", ".nuxt/", ".turbo/", ".svelte-kit/", "_build/"),
        *("target/debug/", "target/release/", "CMakeFiles/", "obj/", ".phpunit.*", "vendor/composer/"),
        *("*.py[cod]", "*.[oa]", "*.so", "*.dylib", "*.dll", "*.exe", "*.class", "*.jar", "*.whl", "*.tsbuildinfo"),
        *("*.log", "*.lock", "package-lock.json", "coverage.*", "lcov.info", "junit*.xml", "_version.py"),
    ]
)
# Some projects keep source in a folder of such a name.
_EITHER = {"build", "out", "target", "bin"}
_SOURCE = {".py", ".js", ".mjs", ".jsx", ".ts", ".tsx", ".go", ".rs", ".java", ".kt", ".rb", ".php", ".cs", ".sh"}


def is_cache(name: str) -> bool:
    return _CACHES.match_file(name)


def is_output(name: str) -> bool:
    return _OUTPUT.match_file(name)


def work_among(ignored: Iterable[str], tracked: Iterable[str]) -> set[str]:
    """The ignored files that someone may have written. In a build folder, that is source made from no tracked file."""
    stems = {_stem(name) for name in tracked}

    def is_work(path: PurePosixPath) -> bool:
        if _EITHER.isdisjoint(path.parts[:-1]):
            return True
        return path.suffix in _SOURCE and _stem(path.name) not in stems

    return {name for name in ignored if not is_output(name) and is_work(PurePosixPath(name))}


def _stem(name: str) -> str:
    return name.rpartition("/")[2].partition(".")[0]
