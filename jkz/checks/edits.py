"""Reading an edit of a file that holds tests."""

import ast
import re
import warnings
from difflib import SequenceMatcher

# As rustfmt lays it out, the module ends at the first brace in the first column.
_RUST_TESTS = re.compile(
    r"^#\[cfg\((?:all\()?test\b.*\]\s*(?:#\[.*\]\s*)*(?:pub(?:\(\w+\))? )?mod \w+ \{$(?s:.*?)^\}\n?", re.MULTILINE
)
_STARTS_A_TEST = re.compile(r"\s*((test|it|describe|suite)(\.each)?\(|func (Test|Example|Fuzz)|#\[(\w+::)?test\])")
_IMPORT = re.compile(r"""\s*(import\b|use |(const|let|var) .*\brequire\(|"[\w./-]+"$)""")
_TEST_NAME = re.compile(r"test_|Test|test[A-Z]")
MOST_LINES = 20_000


def split_rust(text: str) -> tuple[str, str]:
    """A Rust file's code, and its modules of tests."""
    text = text.replace("\r\n", "\n")
    return _RUST_TESTS.sub("", text).rstrip() + "\n", "".join(_RUST_TESTS.findall(text))


def only_adds_tests(path: str, old: str, new: str) -> bool:
    """Whether the old tests are all as they were. In doubt, False."""
    if path.endswith(".py"):
        try:
            with warnings.catch_warnings(action="ignore"):  # The project's code is not jkz's to warn about.
                return _keeps_statements(ast.parse(old).body, ast.parse(new).body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
    return _keeps_lines(old.splitlines(), new.splitlines())


def _keeps_statements(old: list[ast.stmt], new: list[ast.stmt]) -> bool:
    imports = (ast.Import, ast.ImportFrom)
    if not _imported(old) <= _imported(new):
        return False
    waiting = [statement for statement in old if not isinstance(statement, imports)]
    taken = {getattr(statement, "name", None) for statement in old} | {name for name, _ in _imported(old)}
    if any(name in taken for name, _ in _imported(new) - _imported(old)):
        return False
    for statement in new:
        if waiting and _is_kept(waiting[0], statement):
            waiting.pop(0)
        elif not isinstance(statement, imports) and not _is_new_test(statement, taken):
            return False
    return not waiting


def _imported(statements: list[ast.stmt]) -> set[tuple[str, str]]:
    """Each imported name, with where it comes from."""
    return {
        (alias.asname or alias.name, f"{getattr(statement, 'module', '')}.{alias.name}")
        for statement in statements
        if isinstance(statement, ast.Import | ast.ImportFrom)
        for alias in statement.names
    }


def _is_kept(old: ast.stmt, new: ast.stmt) -> bool:
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        return _heading(old) == _heading(new) and _keeps_statements(old.body, new.body)
    return ast.dump(old) == ast.dump(new)


def _heading(node: ast.ClassDef) -> list[str]:
    return [node.name, *map(ast.dump, [*node.bases, *node.keywords, *node.decorator_list])]


def _is_new_test(statement: ast.stmt, taken: set[str | None]) -> bool:
    if isinstance(statement, ast.ClassDef):
        return statement.name not in taken
    is_function = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)
    name = getattr(statement, "name", "")
    return is_function and name not in taken and bool(_TEST_NAME.match(name))


def _keeps_lines(old: list[str], new: list[str]) -> bool:
    if len(new) > MOST_LINES:
        return False
    for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            continue
        removed = old[old_start:old_end]
        added = [line for line in new[start:end] if line.strip()]
        if all(map(_IMPORT.match, [*removed, *added])):
            if not _words(removed) <= _words(added):
                return False
        elif removed or not _is_whole_tests(added):
            return False
    return True


def _words(lines: list[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(lines)))


def _is_whole_tests(lines: list[str]) -> bool:
    """Whether each outermost line starts or ends a test. A diff may have turned the lines around, ending first."""
    margin = min(len(line) - len(line.lstrip()) for line in lines)
    outermost = [line.strip() for line in lines if len(line) - len(line.lstrip()) == margin]
    others = [line for line in outermost if not _STARTS_A_TEST.match(line)]
    return len(others) < len(outermost) and all(re.match(r"[})\];]+$|//|(async )?fn ", line) for line in others)
