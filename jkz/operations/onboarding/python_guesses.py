"""How a Python project's tests are run. Each clone gets a virtual environment of its own, with the project in it."""

import configparser
import os
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from jkz.operations.onboarding.guess import Guess
from jkz.operations.onboarding.project_files import ProjectFiles
from jkz.text.command_lines import Argv, as_text, in_sequence, shell, words

PYPROJECT = "pyproject.toml"
TEST_FILE = r"(.*/)?(test_[^/]*|[^/]*_test|tests)\.py|(.*/)?tests?/test[^/]*\.py"
MOST_TEST_FILES_READ = 50
FOR_TESTS = r"(unit[-_]?)?test(s|ing)?"  # as the name of an extra, a group or a file of requirements
NO_NAME = ""  # a pattern that matches none of those
FOR_DEVELOPMENT = r"dev|devel|develop|development"
OWN_PYTHON = ".venv/bin/python"
SYSTEM_PYTHON_CAVEAT = "It uses the packages of the Python on your PATH, so it works only where that one has them."


def guesses(files: ProjectFiles) -> Iterator[Guess]:
    tests = files.matching(TEST_FILE)
    if not (tests or _is_pytest_configured(files)):
        return
    commands = _test_commands(files, tests)
    python = "python3"
    if shutil.which("python") and not shutil.which("python3"):
        python = "python"
    needs_pytest = "pytest" in commands[0]
    if not (needs_pytest or _has_packages(files)):
        yield Guess((python, *commands[0]))
    if os.name == "posix":
        yield from _in_own_environment(files, python, commands)
    source = []
    if needs_pytest and files.matching(r"src/.*\.py"):
        source = ["-o", "pythonpath=src"]
    yield Guess((python, *commands[0], *source), last_resort=True, caveat=SYSTEM_PYTHON_CAVEAT)


def _in_own_environment(files: ProjectFiles, python: str, commands: list[Argv]) -> Iterator[Guess]:
    """The likeliest command with the likeliest install comes first. Then the command varies, and then the install."""
    for run in commands:
        setups = list(_installs(files, python, needs_pytest="pytest" in run))
        yield Guess(_with_scripts(files, run), setups[0])
        if "manage.py" in run:  # Pages that use a manifest of static files fail without one.
            collect = words(f"{OWN_PYTHON} manage.py collectstatic --noinput")
            yield Guess(_with_scripts(files, run), in_sequence(setups[0], collect))
    for setup in _installs(files, python, needs_pytest="pytest" in commands[0]):
        yield Guess(_with_scripts(files, commands[0]), setup)


def _with_scripts(files: ProjectFiles, run: Argv) -> Argv:
    """Tests may call the project's own commands, which must then be the clone's."""
    declared = files.table(PYPROJECT, "project", "scripts") or files.table(PYPROJECT, "tool", "poetry", "scripts")
    if declared or "console_scripts" in files.text("setup.py") + files.text("setup.cfg"):
        return shell(f". .venv/bin/activate && python {as_text(run)}")
    return (OWN_PYTHON, *run)


def _test_commands(files: ProjectFiles, tests: list[str]) -> list[Argv]:
    """The arguments to Python, the likeliest first."""
    pytest = words("-m pytest -q")
    if "manage.py" in files and not re.search(r"pytest.django", _settings(files) + _requirements(files)):
        return [words("manage.py test --noinput")]
    texts = [files.text(name) for name in tests[:MOST_TEST_FILES_READ]]
    is_unittest = all("TestCase" in text and "pytest" not in text for text in texts)
    if is_unittest and not _is_pytest_configured(files) and (discover := _discovery(files, tests)):
        return [discover, pytest]
    says_where_tests_are = re.search("testpaths|python_files", _settings(files))
    if not says_where_tests_are and any(posixpath.basename(name) == "tests.py" for name in tests):
        pytest += ("-o", "python_files=test*.py *_test.py")
    names = [posixpath.basename(name) for name in tests]
    if len(set(names)) < len(names):  # By default pytest cannot load two files of one name outside packages.
        return [pytest, (*pytest, "--import-mode=importlib")]
    return [pytest]


def _discovery(files: ProjectFiles, tests: list[str]) -> Argv | None:
    """The unittest command, if one finds every test file: it looks in one folder and in the packages below."""
    if not all(posixpath.basename(name).startswith("test") for name in tests):
        return None
    starts = set()
    for name in tests:
        folder = posixpath.dirname(name)
        while folder and f"{folder}/__init__.py" in files:
            folder = posixpath.dirname(folder)
        starts.add(folder)
    if len(starts) != 1:
        return None
    start = starts.pop()
    if start:
        return ("-m", "unittest", "discover", "-s", start)
    return ("-m", "unittest", "discover")


def _settings(files: ProjectFiles) -> str:
    return "".join(files.text(name) for name in (PYPROJECT, "setup.cfg", "tox.ini", "pytest.ini"))


def _requirements(files: ProjectFiles) -> str:
    return "".join(map(files.text, _requirement_files(files, f"{FOR_TESTS}|{FOR_DEVELOPMENT}")))


def _is_pytest_configured(files: ProjectFiles) -> bool:
    return "pytest" in _settings(files) or "pytest.ini" in files or "conftest.py" in files


def _is_package(files: ProjectFiles) -> bool:
    pyproject = files.table(PYPROJECT)
    if files.table(PYPROJECT, "tool", "poetry").get("package-mode") is False:
        return False
    return "setup.py" in files or "project" in pyproject or "build-system" in pyproject


def _has_packages(files: ProjectFiles) -> bool:
    """Whether there is anything to install."""
    locks = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile")
    return _is_package(files) or bool(_requirements(files).strip()) or any(name in files for name in locks)


def _installs(files: ProjectFiles, python: str, *, needs_pytest: bool) -> Iterator[Argv]:
    """Ways to make `.venv`. The project's own tool comes first.

    Then pip with the test extras, the development extras, all extras, none, and at last only the dependencies.
    """
    if locked := _locked_install(files, python, needs_pytest):
        yield locked
    for_tests = _pip_arguments(files, FOR_TESTS)
    for_development = _pip_arguments(files, f"{FOR_TESTS}|{FOR_DEVELOPMENT}")
    plain = _pip_arguments(files, NO_NAME)
    has_test_extras = for_tests != plain
    if not has_test_extras:
        for_tests = for_development + _runner_dependencies(files)
    dependencies_only = [
        *_texts(files.table(PYPROJECT, "project").get("dependencies")),
        *_requirement_options(files, NO_NAME),
    ]
    for wanted in (
        for_tests,
        for_development,
        _pip_arguments(files, FOR_TESTS, every_extra=True),
        plain,
        dependencies_only,
    ):
        yield _pip_install(python, [*wanted, "pytest"] if needs_pytest else wanted)


def _pip_install(python: str, wanted: list[str]) -> Argv:
    pip = (OWN_PYTHON, "-m", "pip", "install", "-q")
    steps: list[Argv] = [(python, "-m", "venv", ".venv")]
    if "--group" in wanted:
        steps.append((*pip, "pip>=25.1"))  # the first that knows dependency groups
    if wanted:
        steps.append((*pip, *wanted))
    return in_sequence(*steps)


def _pip_arguments(files: ProjectFiles, name_pattern: str, *, every_extra: bool = False) -> list[str]:
    """pip's arguments for the project, and for its extras, groups and files of requirements whose names match."""
    wanted = []
    if _is_package(files):
        extras = _extras(files) if every_extra else _matching(_extras(files), name_pattern)
        project = f".[{','.join(extras)}]" if extras else "."
        wanted += ["-e", project]
    for group in _matching(files.table(PYPROJECT, "dependency-groups"), name_pattern):
        wanted += ["--group", group]
    return wanted + _requirement_options(files, name_pattern)


def _requirement_options(files: ProjectFiles, name_pattern: str) -> list[str]:
    return [word for name in _requirement_files(files, name_pattern) for word in ("-r", name)]


def _requirement_files(files: ProjectFiles, name_pattern: str) -> list[str]:
    pattern = r"requirements(/base)?\.txt"
    if name_pattern:
        pattern += rf"|requirements[-_/.]({name_pattern})\.txt|({name_pattern})[-_/.]requirements\.txt"
    return files.matching(pattern)


def _extras(files: ProjectFiles) -> list[str]:
    declared = {
        **files.table(PYPROJECT, "project", "optional-dependencies"),
        **files.table(PYPROJECT, "tool", "poetry", "extras"),
        **_ini_section(files, "setup.cfg", "options.extras_require"),
    }
    _, _, in_setup = files.text("setup.py").partition("extras_require")
    in_setup = re.split(r"cmdclass|entry_points|package_data", in_setup)[0]  # Their keys are no extras.
    return [*declared, *re.findall(rf"""\b({FOR_DEVELOPMENT}|tests?|testing)["']?\s*[:=]""", in_setup)]


def _runner_dependencies(files: ProjectFiles) -> list[str]:
    """What tox, Hatch or Poetry would install for the tests, where nothing that pip reads says so."""
    lines = _ini_section(files, "tox.ini", "testenv").get("deps", "").splitlines()
    lines = [line.partition("#")[0].strip() for line in lines]
    # Not an option such as -r, a condition such as py39:, or a {substitution}.
    found = [line for line in lines if re.fullmatch(r"\w[^:{]*", line)]
    for name in ("test", "hatch-test"):
        found += _texts(files.table(PYPROJECT, "tool", "hatch", "envs", name).get("dependencies"))
    for name in ("test", "tests", "dev"):
        group = files.table(PYPROJECT, "tool", "poetry", "group", name, "dependencies")
        found += [package for package in group if package.startswith("pytest-")]
    return [each for each in dict.fromkeys(found) if each != "pytest"]


def _locked_install(files: ProjectFiles, python: str, needs_pytest: bool) -> Argv | None:
    extras = _matching(_extras(files), FOR_TESTS) or _matching(_extras(files), FOR_DEVELOPMENT)
    groups = _matching(files.table(PYPROJECT, "dependency-groups"), FOR_TESTS)
    if "uv.lock" in files:
        options = [f"--extra={name}" for name in extras] + [f"--group={name}" for name in groups]
        if files.table(PYPROJECT, "tool", "uv", "workspace"):
            options.append("--all-packages")
        install = _with_tool("uv", python, "", ("sync", "--frozen", *options))
        if needs_pytest and 'name = "pytest"' not in files.text("uv.lock"):
            install = in_sequence(
                install, (OWN_PYTHON, "-m", "ensurepip"), words(f"{OWN_PYTHON} -m pip install pytest")
            )
        return install
    if "poetry.lock" in files or files.table(PYPROJECT, "tool", "poetry"):
        groups += _matching(files.table(PYPROJECT, "tool", "poetry", "group"), FOR_TESTS)
        options = [f"--extras={name}" for name in extras] + [f"--with={name}" for name in groups]
        return _with_tool("poetry", python, "POETRY_VIRTUALENVS_IN_PROJECT=true", ("install", "-n", *options))
    if "pdm.lock" in files:
        return _with_tool("pdm", python, "PDM_IGNORE_ACTIVE_VENV=true", ("install", "--frozen-lockfile", "-G:all"))
    if "Pipfile" in files:
        return _with_tool("pipenv", python, "PIPENV_VENV_IN_PROJECT=1", ("install", "--dev"))
    return None


def _with_tool(tool: str, python: str, assignment: str, arguments: Argv) -> Argv:
    """`assignment` sets a variable for the tool. A tool that this machine lacks is installed in the job's own home."""
    if shutil.which(tool):
        if assignment:
            return shell(f"{assignment} {tool} {as_text(arguments)}")
        return (tool, *arguments)
    install = f"{python} -m venv ~/{tool} && ~/{tool}/bin/pip install -q {tool}"
    use = f"{assignment} ~/{tool}/bin/{tool} {as_text(arguments)}".lstrip()
    return shell(f"{install} && {use}")


def _matching(names: Iterable[str], pattern: str) -> list[str]:
    return [name for name in dict.fromkeys(names) if re.fullmatch(pattern, name, re.IGNORECASE)]


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return [each for each in value if isinstance(each, str)]
    return []


def _ini_section(files: ProjectFiles, name: str, section: str) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error, KeyError):
        parser.read_string(files.text(name))
        return dict(parser[section])
    return {}
