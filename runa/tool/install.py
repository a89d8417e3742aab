"""`runa install` and `runa uninstall`: one entry in a client's file."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from runa import CommandError, command
from runa.clients import Edit, path_warning
from runa.clients.known import CLIENTS, Client, ClientName
from runa.core.errors import invalid
from runa.tool.target import Target, load

# The names that Gemini CLI takes for secrets.
_SECRET_NAME = re.compile("TOKEN|SECRET|PASSW|KEY|AUTH|CRED|PRIVATE|CERT", re.IGNORECASE)
_ADDRESS = re.compile(r"https?://(?P<host>\[[\w:.%]+\]|[^\s/@?#:\[\]]+)(:\d+)?(/\S*)?")
# A program for any Python: go up to the folder that has .mcp.json and the path in argv[1], and run the rest there.
_FROM_THE_ROOT = (
    "import os, pathlib, shutil, subprocess, sys; _, path, program, *rest = sys.argv; here = pathlib.Path.cwd(); "
    "os.chdir(next((p for p in (here, *here.parents) if (p / '.mcp.json').exists() and (p / path).exists()), here)); "
    "argv = [os.path.abspath(shutil.which(program) or program), *rest]; "
    "sys.exit(subprocess.call(argv)) if os.name == 'nt' else os.execv(argv[0], argv)"
)


class Installation(TypedDict):
    """What `install` or `uninstall` did to a client's file."""

    name: str
    file: str
    changed: bool
    dry_run: bool
    diff: str
    notes: list[str]


def _format(result: Installation, template: str) -> str:
    if not result["changed"]:
        summary = f"{result['name']} is already in {result['file']}."
    elif result["dry_run"]:
        summary = f"{result['diff']}\nNothing was written."
    else:
        summary = template.format(**result) + " Restart the client to use the change."
    return "\n".join([summary, *(f"Note: {note}" for note in result["notes"])])


@command(mcp=False, view=lambda result: _format(result, "Wrote {name} to {file}."))
def install(
    target: str,
    *arguments: str,
    client: ClientName,
    name: str | None = None,
    env: list[str] | None = None,
    url: str | None = None,
    token_env: str | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> Installation:
    """Register an app's MCP server with a client.

    Claude Desktop and Codex keep one file for the user. For the others, run this in the project's root.

    Args:
        target: The app, as file.py or module:app. It is imported.
        arguments: Flags for the app itself, after `--`.
        client: The client to set up.
        name: The entry's name. Default: the server's own.
        env: The name of a variable that the client passes on to the app. Its value is never written.
        url: Connect to the app's HTTP server at this /mcp address, and start nothing.
        token_env: With --url, the name of the variable that holds the token. Default: <APP>_TOKEN.
        force: Replace another entry of the same name.
        dry_run: Show the change and write nothing.
    """
    chosen = CLIENTS[client]
    loaded = load(target)
    name = _entry_name(name, loaded, chosen)
    if url is None and token_env:
        raise invalid("--token-env needs --url.")
    if url is not None and (arguments or env):
        raise invalid("--env and the app's own flags need a local app, and --url names a running server.")
    file = chosen.file()
    if url is not None:
        variable = _variable(token_env or f"{loaded.app._definition.prefix}_TOKEN", "--token-env")
        entry, notes = _remote(chosen, url, variable)
    else:
        variables = [_variable(word, "--env") for word in env or []]
        entry, notes = _local(chosen, loaded, list(arguments), variables)
        force = force or _can_replace_safely(file.entries().get(name), entry)
    edit = file.add({name: entry}, force=force, dry_run=dry_run)
    if edit.kept:
        hint = "Replace it with --force (--force --dry-run shows the change), or choose another --name."
        raise CommandError(f"{file.path} has another entry named {name}.", code="conflict", hint=hint)
    return _result(name, file.path, edit, dry_run, notes)


@command(mcp=False, view=lambda result: _format(result, "Removed {name} from {file}."))
def uninstall(name: str, *, client: ClientName, dry_run: bool = False) -> Installation:
    """Take a server's entry out of a client's file.

    Args:
        name: The entry's name.
        client: The client whose file holds it.
        dry_run: Show the change and write nothing.
    """
    file = CLIENTS[client].file()
    edit = file.remove([name], dry_run=dry_run)
    if not edit.changed:
        hint = f"It declares: {', '.join(file.entries()) or 'nothing'}."
        raise CommandError(f"{file.path} has no entry named {name}.", code="not_found", hint=hint)
    return _result(name, file.path, edit, dry_run, [])


def _result(name: str, path: Path, edit: Edit, dry_run: bool, notes: list[str]) -> Installation:
    changed = bool(edit.changed)
    return Installation(name=name, file=str(path), changed=changed, dry_run=dry_run, diff=edit.diff, notes=notes)


def _local(client: Client, target: Target, flags: list[str], variables: list[str]) -> tuple[dict[str, Any], list[str]]:
    relative_flag = _relative_path(word.rpartition("=")[2] for word in flags)
    if client.per_user:
        argv = target.argv
        note = _folder_warning(client, target, flags, relative_flag)
    else:
        argv = target.portable_argv(Path.cwd(), client.workspace)
        note = _program_warning(argv[0])
        if client.starts_in_subfolder:
            argv = _started_from_the_root(argv, relative_flag)
    variables = list(dict.fromkeys([*variables, *_withheld_settings(client, target)]))
    notes = [note] if note else []
    return client.stdio_entry([*argv, *flags, "--mcp"], variables), notes


def _folder_warning(client: Client, target: Target, flags: list[str], relative_flag: str | None) -> str | None:
    if relative_flag:
        return f'{client.title} may start it in any folder. If "{relative_flag}" is a path, give it in full.'
    if target.app._definition.settings and not flags and client.withholds == "none":
        return f"{client.title} may start it in any folder. Give the app its settings as flags after `--`."
    return None


def _started_from_the_root(argv: list[str], relative_flag: str | None) -> list[str]:
    """A command with a relative path first goes up to the root. The app's file marks that better than its Python."""
    possible_paths = argv if "/" in argv[0] else argv[1:]
    path = _relative_path(reversed(possible_paths)) or relative_flag
    if not path:
        return argv
    return [_launcher(argv[0]), "-I", "-c", _FROM_THE_ROOT, path, *argv]


def _relative_path(words: Iterable[str]) -> str | None:
    return next((word for word in words if os.path.exists(word) and not Path(word).is_absolute()), None)  # noqa: PTH110


def _launcher(program: str) -> str:
    """A Python on the `PATH`. It need not have runa."""
    if program in ("python", "python3"):
        return program
    return "python" if sys.platform == "win32" else "python3"


def _withheld_settings(client: Client, target: Target) -> list[str]:
    """The variables of the app's settings that the client passes on only when the entry names them."""
    fields = target.app._definition.fields
    variables = {name: fields.variable(name) for name in fields.parameters}
    if client.withholds == "secrets":
        return [
            variable for name, variable in variables.items() if name in fields.secret or _SECRET_NAME.search(variable)
        ]
    if client.withholds == "all":
        return list(variables.values())
    return []


def _can_replace_safely(found: Any, entry: dict[str, Any]) -> bool:
    """Whether the file's entry starts the same command and has nothing that `entry` lacks."""

    def command(each: dict[str, Any]) -> list[Any]:
        argv = [each.get("command"), *each.get("args", [])]
        if _FROM_THE_ROOT in argv:
            return argv[argv.index(_FROM_THE_ROOT) + 2 :]  # after the script and its path
        return argv

    def is_kept(key: str, value: Any) -> bool:
        if key == "env_vars" and isinstance(value, list):
            return all(variable in entry.get(key, ()) for variable in value)
        if key == "env" and isinstance(value, dict):
            return all(pair in entry.get(key, {}).items() for pair in value.items())
        if key in ("command", "args"):  # They are compared together.
            return True
        if key == "type" and value == "stdio":  # It is the default.
            return True
        return (key, value) in entry.items()

    if not isinstance(found, dict) or not isinstance(found.get("args", []), list):
        return False
    return command(found) == command(entry) and all(is_kept(key, value) for key, value in found.items())


def _program_warning(program: str) -> str | None:
    if program in ("python", "python3"):
        return _python_warning(program)
    if "/" in program:
        return None
    return path_warning(program)


def _python_warning(program: str) -> str | None:
    found = shutil.which(program)
    if found and Path(found).parent == Path(sys.executable).parent and sys.prefix == sys.base_prefix:
        return None
    return (
        f"The entry runs `{program}`, which must be one that has runa. Start the client with {sys.prefix} active, or "
        "install again from a virtual environment inside the project."
    )


def _remote(client: Client, url: str, variable: str) -> tuple[dict[str, Any], list[str]]:
    if not (address := _ADDRESS.fullmatch(url)):
        raise invalid("--url takes an http or https address, with no user or password.", "Try https://HOST/mcp.")
    notes = [f"Set {variable} to a token where {client.title} starts."]
    if url.startswith("http:") and address["host"].lower() not in ("localhost", "127.0.0.1", "[::1]"):
        notes.append("Over http the token crosses the network unencrypted. Prefer https.")
    return client.http_entry(url, variable), notes


def _entry_name(given: str | None, target: Target, client: Client) -> str:
    name = target.app._definition.mcp_name if given is None else given
    if not client.limits.underscores and "_" in name:
        raise invalid(f"{client.title} misreads a server's name that holds _.", f"Use --name {name.replace('_', '-')}.")
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise invalid(f'"{name}" is not a name that clients accept.', "Give --name with letters, digits, - and _.")
    name_template, longest = client.limits.tool_name or ("", 0)
    if longest and len(name_template.format(server=name, tool="")) >= longest:
        raise invalid(
            f"{client.title} allows {longest} characters for a server's and a tool's name together.",
            "Give a shorter --name.",
        )
    return name


def _variable(word: str, flag: str) -> str:
    # Capitals only, and never echoed: anything else may be the secret itself, given by mistake.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", word):
        raise invalid(f"{flag} takes a variable's name in capitals, not its value.", f"Try {flag} MY_TOKEN, with no $.")
    return word
