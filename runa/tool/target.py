"""Turn a TARGET, `file.py` or `module:app`, into the app and the command line that starts it."""

import ast
import atexit
import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from typer import Typer

from runa import App, CommandError, DefinitionError
from runa.core.output import stdout_to_stderr

_FORMS = "TARGET is a file, as in app.py, or a module and its app, as in my_tool.cli:app."
_RUN = "import importlib, sys; {}importlib.import_module({!r}).{}.run()"


@dataclass(frozen=True)
class Target:
    """An app, and how to start it. Add `--mcp` or a command to either form of its command line.

    Attributes:
        app: The app, imported into this process.
        command: A program and its arguments, with each path as an absolute `Path`.
    """

    app: App
    command: tuple[str | Path, ...]

    @property
    def argv(self) -> list[str]:
        """Works from any folder and with any `PATH`."""
        return [str(part) for part in self.command]

    def portable_argv(self, root: Path, prefix: str = "") -> list[str]:
        """Names nothing of this machine: a program on the `PATH`, and paths from `root`, each after `prefix`."""

        def relative(part: str | Path) -> str:
            if isinstance(part, Path):
                return prefix + Path(os.path.relpath(part, root)).as_posix()
            return part

        program = Path(self.command[0])
        arguments = map(relative, self.command[1:])
        if program != Path(sys.executable):
            return [program.name.removesuffix(".exe"), *arguments]
        if Path(sys.prefix).is_relative_to(root):
            return [relative(program), *arguments]
        return ["python" if shutil.which("python") else "python3", *arguments]


@contextmanager
def blame_target(target: str) -> Iterator[None]:
    """A bad definition is the target's fault here, and not one of the `runa` command itself."""
    try:
        yield
    except DefinitionError as error:
        raise CommandError(f"{target}: {error}", code="bad_target") from error


def load(target: str) -> Target:
    """Import the target, which runs its code. What it or a child process prints, now or on exit, goes to stderr."""
    source, _, attribute = target.rpartition(":")
    if not source or not attribute.isidentifier():
        source = target
        attribute = ""
    is_file = source.endswith(".py") or Path(source).name != source
    argv = sys.argv
    sys.argv = [source, "--version"]  # An app that runs on import must not get runa's own line.
    try:
        with stdout_to_stderr(), blame_target(source):
            if is_file:
                return _from_file(Path(source), attribute)
            return _from_module(source, attribute)
    except CommandError:
        raise
    except SystemExit:
        hint = 'Call app.run() only under `if __name__ == "__main__":`.'
        raise CommandError(f"{source} exits when it is imported.", code="bad_target", hint=hint) from None
    except Exception as error:
        hint = "Correct that, or run runa from the environment that has the app's dependencies."
        if isinstance(error, ImportError) and "relative import" in str(error):
            hint = "Name it as a module, as in my_tool.cli:app."
        message = f"{source} cannot be imported: {type(error).__name__}: {error}"
        raise CommandError(message, code="bad_target", hint=hint) from error
    finally:
        sys.argv = argv
        atexit.register(os.dup2, 2, 1)  # The last to be registered runs first.


def _from_file(file: Path, attribute: str) -> Target:
    path = file.resolve()
    spec = spec_from_file_location("runa_target", path)
    if not (path.is_file() and spec and spec.loader):
        raise CommandError(f'There is no Python file "{file}".', code="not_found", hint=_FORMS)
    sys.path.insert(0, str(path.parent))
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    name, app = _find(module, attribute, str(file))
    if len(_apps(module)) == 1 and _runs_itself(path, name):
        return Target(app, (Path(sys.executable), path))
    if not path.stem.isidentifier() or path.stem in sys.stdlib_module_names:
        hint = 'End it with `if __name__ == "__main__": app.run()`, or rename it.'
        raise CommandError(
            f"{file} does not run its app, and cannot be imported by its name.", code="bad_target", hint=hint
        )
    return Target(app, _by_import(path.stem, name, path.parent))


def _from_module(source: str, attribute: str) -> Target:
    if not all(part.isidentifier() for part in source.split(".")):
        raise CommandError(f'"{source}" is neither a Python file nor a module.', code="not_found", hint=_FORMS)
    package = source.partition(".")[0]
    folder = None if find_spec(package) else Path.cwd()
    if folder:
        sys.path.insert(0, str(folder))
    if not find_spec(package):
        raise CommandError(f"There is no module {package}.", code="not_found", hint=_FORMS)
    module = import_module(source)
    # In `jkz:app`, `app` is a module that holds the app.
    inner = f"{source}.{attribute or 'app'}"
    if not _apps(module) and hasattr(module, "__path__") and find_spec(inner):
        module = import_module(inner)
        attribute = ""
    name, app = _find(module, attribute, source)
    if script := _script(app.name, package):
        return Target(app, (script,))
    return Target(app, _by_import(module.__name__, name, folder))


def _apps(module: ModuleType) -> dict[str, App]:
    return {name: value for name, value in vars(module).items() if isinstance(value, App)}


def _find(module: ModuleType, attribute: str, source: str) -> tuple[str, App]:
    apps = _apps(module)
    default = next(iter(apps)) if len(apps) == 1 else "app"
    name = attribute or default
    if name in apps:
        return name, apps[name]
    if apps:
        hint = f"Name one: {', '.join(f'{source}:{name}' for name in apps)}."
    else:
        hint = _how_to_add(module)
    raise CommandError(f"{source} has no runa App named {name}.", code="not_found", hint=hint)


def _how_to_add(module: ModuleType) -> str:
    programs = [name for name, value in vars(module).items() if isinstance(value, Typer)]
    call = 'App("my-tool")'
    if programs:
        program = "app" if "app" in programs else programs[0]
        call = f"App.from_typer({program})"
    variable = "runa_app" if "app" in vars(module) else "app"
    return f"Add {variable} = {call}, outside any function or main block."


def _runs_itself(file: Path, app: str) -> bool:
    """Whether its main block calls the app, directly or through a function of the file."""
    body = ast.parse(file.read_bytes()).body
    calls = [f"{app}.run(", f"{app}("]
    calls += [f"{node.name}(" for node in body if isinstance(node, ast.FunctionDef) and _has(node, calls)]
    return any(
        isinstance(node, ast.If) and _has(node.test, ["__name__ == '__main__'"]) and _has(node, calls) for node in body
    )


def _has(node: ast.AST, texts: list[str]) -> bool:
    return any(text in ast.unparse(node) for text in texts)


def _script(name: str, package: str) -> Path | None:
    """The package's own console script, if it has one that is named like the app."""
    points = entry_points(group="console_scripts", name=name)
    found = shutil.which(name, path=sysconfig.get_path("scripts"))
    if found and any(point.module.partition(".")[0] == package for point in points):
        return Path(found)
    return None


def _by_import(module: str, attribute: str, folder: Path | None) -> tuple[str | Path, ...]:
    if folder is None:
        return Path(sys.executable), "-c", _RUN.format("", module, attribute)
    return Path(sys.executable), "-c", _RUN.format("sys.path.insert(0, sys.argv.pop(1)); ", module, attribute), folder
