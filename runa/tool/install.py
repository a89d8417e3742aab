"""`runa install` and `runa uninstall`: one entry in a client's file."""

import re
import shutil
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from typing_extensions import TypedDict

from runa import CommandError, command
from runa.clients import Edit, path_warning
from runa.clients.known import CLIENTS, Client, ClientName
from runa.core.errors import invalid
from runa.tool.target import Target, load


class Installation(TypedDict):
    name: str
    file: str
    changed: bool
    dry_run: bool
    diff: str
    notes: list[str]


def _show(result: Installation, verb: str) -> str:
    if not result["changed"]:
        summary = f"{result['name']} is already in {result['file']}."
    elif result["dry_run"]:
        summary = f"{result['diff']}\nNothing was written."
    else:
        summary = verb.format(**result) + " Restart the client to use the change."
    return "\n".join([summary, *(f"Note: {note}" for note in result["notes"])])


@command(mcp=False, view=lambda result: _show(result, "Wrote {name} to {file}."))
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
    chosen, loaded = CLIENTS[client], load(target)
    name = _entry_name(name, loaded, chosen)
    if (arguments or env) if url is not None else token_env:
        raise invalid("--token-env needs --url, while --env and the app's own flags need a local app.")
    if url is not None:
        variable = _variable(token_env or f"{loaded.app._definition.prefix}_TOKEN", "--token-env")
        entry, notes = _remote(chosen, url, variable)
    else:
        entry, notes = _local(chosen, loaded, list(arguments), [_variable(word, "--env") for word in env or []])
    file = chosen.file()
    edit = file.add({name: entry}, force=force, dry_run=dry_run)
    if edit.kept:
        hint = "Replace it with --force (--force --dry-run shows the change), or choose another --name."
        raise CommandError(f"{file.path} has another entry named {name}.", code="conflict", hint=hint)
    return _result(name, file.path, edit, dry_run, notes)


@command(mcp=False, view=lambda result: _show(result, "Removed {name} from {file}."))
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
    if client.per_user:
        argv = target.argv
        advice = f"{client.title} may start it in any folder. Give the app its settings as flags after `--`."
        note = advice if target.app._definition.settings and not flags else None
        values = (word.rpartition("=")[2] for word in flags)
        if relative := next(
            (word for word in values if word and Path(word).exists() and not Path(word).is_absolute()), None
        ):
            note = f'{client.title} may start it in any folder. If "{relative}" is a path, give it in full.'
    else:
        argv = target.portable_argv(Path.cwd(), client.workspace)
        note = _python_warning(argv[0]) if argv[0] in ("python", "python3") else _program_warning(argv[0])
    return client.stdio_entry([*argv, *flags, "--mcp"], variables), [note] if note else []


def _program_warning(program: str) -> str | None:
    return None if "/" in program else path_warning(program)


def _python_warning(program: str) -> str | None:
    found = shutil.which(program)
    if found and Path(found).parent == Path(sys.executable).parent and sys.prefix == sys.base_prefix:
        return None
    return (
        f"The entry runs `{program}`, which must be one that has runa. Start the client with {sys.prefix} active, or "
        "install again from a virtual environment inside the project."
    )


def _remote(client: Client, url: str, variable: str) -> tuple[dict[str, Any], list[str]]:
    if not re.fullmatch(r"https?://[^\s/@?#]+(/\S*)?", url):
        raise invalid("--url takes an http or https address, with no user or password.", "Try https://HOST/mcp.")
    notes = [f"Set {variable} to a token where {client.title} starts."]
    if url.startswith("http:") and urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
        notes.append("Over http the token crosses the network unencrypted. Prefer https.")
    return client.http_entry(url, variable), notes


def _entry_name(given: str | None, target: Target, client: Client) -> str:
    name = target.app._definition.mcp_name if given is None else given
    if not client.limits.underscores and "_" in name:
        raise invalid(f"{client.title} misreads a server's name that holds _.", f"Use --name {name.replace('_', '-')}.")
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise invalid(f'"{name}" is not a name that clients accept.', "Give --name with letters, digits, - and _.")
    spelling, longest = client.limits.tool_name or ("", 0)
    if longest and len(spelling.format(server=name, tool="")) >= longest:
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
