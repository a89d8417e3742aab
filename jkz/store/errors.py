"""The errors for a store that is missing or cannot be used."""

from runa import CommandError


def not_initialized(what: str, restore: str | None = None) -> CommandError:
    hint = "Call init_project (`jkz init-project`), or name the project's folder with --project or JKZ_PROJECT."
    if restore:
        hint = f"{restore} Or start with an empty store. {hint}"
    return CommandError(what, code="not_initialized", hint=hint)


def unavailable(message: str, hint: str) -> CommandError:
    return CommandError(message, code="store_unavailable", hint=hint)


def url_missing(way_out: str) -> CommandError:
    hint = (
        "Set it where jkz starts; some clients pass on only the variables that their configuration lists. "
        f"To use a local store after all, {way_out}."
    )
    return unavailable("This project's store is in PostgreSQL, and JKZ_DATABASE_URL is not set.", hint)
