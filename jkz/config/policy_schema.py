"""The policy's schema: each of its keys, what a value must be, and how the values must fit together."""

import re
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any, get_args

from jkz import limits
from jkz.config import forge, sandbox
from jkz.config.agent_programs import DEFAULT, PROGRAMS
from jkz.config.readers import (
    Reader,
    each,
    flag,
    mistake,
    named,
    number,
    one_of,
    seconds,
    such_that,
    table,
    text,
    texts,
)
from jkz.pipeline import roles, routes
from jkz.pipeline.issue import CHECKS, PERSON
from jkz.pipeline.table import IssueType
from jkz.text.names import choices

Values = dict[str, Any]

MOST_CHECKS = 20
MOST_JUDGES = 10  # in one phase of a route
JUDGING_PHASES = ("planning", "reviewing", "qa")
STORE_VARIABLES = ("PGPASSWORD", "PGPASSFILE")

# Up to 200 characters, with no leading dash, no ".." or "@{", no space and none of ~^:?*[\
_GIT_NAME = re.compile(r"(?!.*(\.\.|@\{))[^-\s~^:?*\[\\][^\s~^:?*\[\\]{0,199}")
_CUSTOM_NAME = re.compile(r"[a-z][a-z0-9_-]{0,31}")
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_URL = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::[0-9]{1,5})?(?:/[\w.~-]+)*", re.ASCII | re.IGNORECASE)
_JKZ_STATUS = re.compile(r"jkz/(.+/)?approved", re.IGNORECASE)


def _is_inside_project(written: str) -> bool:
    path = PureWindowsPath(written)  # It knows both separators, and drive letters.
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _is_model_name(name: str) -> bool:
    return name.isprintable() and 0 < len(name) <= limits.NAME and name[0] not in "- "


def _variable(key: str, name: Any) -> str:
    if not _VARIABLE.fullmatch(name):
        hint = 'Give only names, such as ["NPM_TOKEN"]. The values come from the environment that jkz runs in.'
        raise mistake(key, "must list the names of variables", hint)
    if name.upper().startswith("JKZ_") or name.upper() in STORE_VARIABLES:
        raise mistake(key, f"cannot pass {name}, which is jkz's own", "Remove it from the list.")
    return str(name)


def _patterns(key: str, value: Any) -> tuple[str, ...]:
    """Patterns as in .gitignore. One that could match no path is refused, since it would switch something off."""
    patterns = tuple(pattern.strip().removeprefix("./") for pattern in texts(key, value))
    if all(pattern.startswith("!") for pattern in patterns):
        raise mistake(key, 'must list at least one path, such as ["src/**"]', "For every path, leave the key out.")
    for pattern in patterns:
        if not pattern.strip("!/.") or pattern.startswith("#") or "\\" in pattern or ".." in pattern.split("/"):
            hint = "Write it as in .gitignore, from the project's folder, with / between folders."
            raise mistake(key, f"has the pattern {pattern!r}, which matches no path", hint)
        if re.search(r"\{.*,.*\}", pattern):
            raise mistake(key, f"has the pattern {pattern!r}, and braces are not expanded", "List each by itself.")
    return patterns


def _patterns_or_empty(key: str, value: Any) -> tuple[str, ...]:
    return _patterns(key, value) if texts(key, value) else ()


def _is_report_glob(glob: str) -> bool:
    return _is_inside_project(glob) and all(part == "**" or "**" not in part for part in glob.split("/"))


def _forge_repo(key: str, value: Any) -> str:
    repo = text(key, value).removesuffix(".git")
    if not forge.REPO.fullmatch(repo):
        raise mistake(key, 'must be an owner and a name, such as "acme/shop"')
    return repo


def _forge_url(key: str, value: Any) -> str:
    url = re.sub(r"(/api/v[13])?/*$", "", text(key, value), count=1)
    if not _URL.fullmatch(url):
        raise mistake(key, 'must be the address of the site, such as "https://git.example.com", with no password')
    return url


def _forge_label(key: str, value: Any) -> str:
    label = text(key, value).strip()
    if not label or "," in label or _CONTROL.search(label) or label.lower() in forge.PHASE_LABELS:
        what = "must be a label's name, with no comma or control character, and not one of the `jkz:PHASE` labels"
        raise mistake(key, what)
    return label


def _forge_checks(key: str, value: Any) -> tuple[str, ...]:
    names = texts(key, value)
    if len(names) > MOST_CHECKS or any(len(name) > limits.NAME or _CONTROL.search(name) for name in names):
        raise mistake(key, f'must be the names of up to {MOST_CHECKS} checks, such as ["ci/tests"]')
    if any(map(_JKZ_STATUS.fullmatch, names)):
        raise mistake(key, "cannot name jkz's own status, which follows the checks")
    return tuple(dict.fromkeys(names))


def _lower_case(key: str, value: Any) -> str:
    return text(key, value).lower()


def _sandbox_kind(key: str, value: Any) -> Any:
    return one_of(sandbox.KINDS, "a kind of sandbox")(key, _lower_case(key, value))


VARIABLES = each(_variable)
JUDGES = such_that(texts, lambda names: len(names) <= MOST_JUDGES, f"can list at most {MOST_JUDGES} roles")

CHECK: dict[str, Reader] = {
    "run": such_that(texts, bool, 'must be a program and its arguments, such as ["pytest", "-q"]'),
    "timeout": seconds,
    "paths": _patterns,
    "junit": such_that(text, _is_report_glob, 'must be a glob inside the project, such as "reports/**/*.xml"'),
}
AGENT: dict[str, Reader] = {
    "program": one_of(PROGRAMS, "a program that jkz knows", "Any other program goes in `acp` or `run`."),
    "model": such_that(text, _is_model_name, "must be a model's name"),
    "args": texts,
    "acp": texts,
    "run": texts,
    "timeout": seconds,
    "env": VARIABLES,
    "dollars_per_million_tokens": number(0, 10_000),
}
ROLE: dict[str, Reader] = {
    "agent": text,
    "instructions": such_that(
        text, lambda said: len(said) <= limits.DESCRIPTION, f"can have at most {limits.DESCRIPTION} characters"
    ),
    "paths": _patterns,
}
ROUTE: dict[str, Reader] = {
    "planning": JUDGES,
    "reviewing": JUDGES,
    "qa": JUDGES,
    "paths": _patterns,
    "plan_is_optional": flag,
    "qa_optional_for": each(one_of(get_args(IssueType), "a list of types of issue")),
}
FORGE: dict[str, Reader] = {
    "kind": such_that(_lower_case, forge.NAMES.__contains__, 'must be "github" or "gitea"'),
    "repo": _forge_repo,
    "url": _forge_url,
    "label": _forge_label,
    "checks": _forge_checks,
}
SANDBOX: dict[str, Reader] = {"kind": _sandbox_kind, "read": texts, "write": texts, "env": VARIABLES}
POLICY: dict[str, Reader] = {
    "strict": flag,
    "base": such_that(text, _GIT_NAME.fullmatch, "must be the name of a git branch"),
    "remote": such_that(text, _GIT_NAME.fullmatch, "must be the name of a git remote"),
    "setup": texts,
    "copy": each(such_that(text, _is_inside_project, "must list paths inside the project, relative to its folder")),
    "protected": each(
        such_that(
            text,
            lambda pattern: not pattern.startswith("!"),
            "cannot leave a path out with `!`, so list only the paths to protect",
        )
    ),
    "test_files": _patterns_or_empty,
    "test_config": _patterns_or_empty,
    "allow_keys": _patterns_or_empty,
    "attempts": number(1, 100, whole=True),
    "default_route": text,
    "checks": named(table(CHECK, required={"run": []}), MOST_CHECKS),
    "agents": named(table(AGENT)),
    "roles": named(table(ROLE)),
    "routes": named(table(ROUTE)),
    "forge": table(FORGE, required={"kind": "", "repo": ""}),
    "sandbox": table(SANDBOX),
}
# These are ordinary settings until a policy is trusted. From then on the policy fixes them.
FIXED_SETTINGS: dict[str, Reader] = {"quick_route": flag, "distinct_models": flag}


def read(declared: Mapping[str, Any]) -> Values:
    """The values of the keys that are given. It raises an error for the first mistake."""
    values: Values = table(POLICY | FIXED_SETTINGS)("", declared)
    _check_agents(values)
    _check_routes(values)
    _check_roles(values)
    _check_default_route(values)
    _check_forge(values)
    return values


def _check_agents(values: Values) -> None:
    for name, agent in values.get("agents", {}).items():
        if len([key for key in ("program", "acp", "run") if agent.get(key)]) != 1:
            hint = 'Such as program = "claude", acp = ["opencode", "acp"], or run = ["./my-agent"].'
            raise mistake(f"agents.{name}", "needs exactly one of `program`, `acp` and `run`", hint)


def _check_custom_name(key: str, name: str) -> None:
    if not _CUSTOM_NAME.fullmatch(name):
        raise mistake(key, "needs a name of up to 32 small letters, digits, `-` and `_`, with a letter first")


def _check_routes(values: Values) -> None:
    declared_roles = {name: role for name, role in values.get("roles", {}).items() if name != DEFAULT}
    for name, route in values.get("routes", {}).items():
        _check_custom_name(f"routes.{name}", name)
        for phase in JUDGING_PHASES:
            _check_judges(f"routes.{name}.{phase}", phase, route.get(phase, ()), declared_roles)
    reviewers_of = {name: route.reviewing for name, route in routes.BUILT_IN.items()}
    for name, route in values.get("routes", {}).items():
        if route or name not in reviewers_of:  # An empty table only names a built-in route.
            reviewers_of[name] = route.get("reviewing", ())
    for name, reviewers in reviewers_of.items():
        challengers = [role for role in reviewers if roles.get(role).challenges]
        if not challengers:
            hint = 'Every change has at least one reviewer. Add reviewing = ["judge"].'
            raise mistake(f"routes.{name}.reviewing", "lists no reviewer", hint)
        if all("paths" in declared_roles.get(role, {}) for role in challengers):
            what = f"would leave some changes on the {name} route with no reviewer"
            hint = f"Remove it, or have [routes.{name}] list a role with no `paths` in `reviewing`."
            raise mistake(f"roles.{challengers[0]}.paths", what, hint)


def _check_judges(key: str, phase: str, listed: tuple[str, ...], declared_roles: Values) -> None:
    for name in listed:
        role = roles.get(name)
        if name not in roles.BUILT_IN and name not in declared_roles:
            known = [each.name for each in roles.BUILT_IN.values() if not each.creates] + list(declared_roles)
            hint = f"{choices(name, known)} A role of your own needs a table under [roles]."
            raise mistake(key, f"names {name!r}, which is not a role", hint)
        if role.creates:
            raise mistake(key, f"names the {name}, who creates", "List only the roles that judge.")
        if role.phase not in (None, phase):
            raise mistake(key, f"names the {name}, who acts in {role.phase}", "A role of your own can act anywhere.")
        if role.confirms and role.confirms not in listed:
            raise mistake(key, f"names the {name}, who confirms the {role.confirms}", f"List the {role.confirms} too.")
        if listed.count(name) > 1:
            raise mistake(key, f"names the {name} twice")


def _check_roles(values: Values) -> None:
    agents = values.get("agents", {})
    in_routes = {
        name for route in values.get("routes", {}).values() for phase in JUDGING_PHASES for name in route.get(phase, ())
    }
    for name, role in values.get("roles", {}).items():
        key = f"roles.{name}"
        if name != DEFAULT and name not in roles.BUILT_IN:
            _check_custom_role(key, name, in_routes)
        if "agent" in role and role["agent"] not in agents:
            if agents:
                hint = choices(role["agent"], agents)
            else:
                hint = f"Declare it as [agents.{role['agent']}]."
            raise mistake(f"{key}.agent", "is not a declared agent", hint)
        if "paths" in role and (name == DEFAULT or roles.get(name).creates or roles.get(name).phase == "planning"):
            raise mistake(f"{key}.paths", "is only for a role that judges a change")


def _check_custom_role(key: str, name: str, in_routes: set[str]) -> None:
    if name not in in_routes:
        nearest = choices(name, [DEFAULT, *roles.BUILT_IN, *sorted(in_routes - roles.BUILT_IN.keys())])
        raise mistake(key, "is not a role", f"{nearest} To use a role of your own, list it in a route under [routes].")
    if name in (PERSON, CHECKS):
        raise mistake(key, "has a name that jkz uses itself", "Choose another.")
    _check_custom_name(key, name)


def _check_default_route(values: Values) -> None:
    declared_routes = values.get("routes", {})
    known = list(routes.BUILT_IN | declared_routes)
    name = values.get("default_route", routes.STANDARD.name)
    if name not in known:
        raise mistake("default_route", "is not a route", choices(name, known))
    if "paths" in declared_routes.get(name, {}):
        raise mistake(f"routes.{name}.paths", "cannot be set on the default route, which reviews every other path")
    if name == routes.QUICK.name and values.get("quick_route") is False:
        raise mistake("default_route", "cannot be quick while quick_route = false")


def _check_forge(values: Values) -> None:
    if not (declared := values.get("forge")):
        return
    if declared["kind"] != "github":  # Only GitHub has a default address, so this raises if none is given.
        _forge_url("forge.url", declared.get("url", ""))
    if both := values.get("checks", {}).keys() & set(declared.get("checks", ())):
        raise mistake("forge.checks", f"names {min(both)}, and so does `checks`", "Rename the one in `checks`.")
