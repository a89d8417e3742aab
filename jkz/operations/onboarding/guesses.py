"""Guessing how a project's tests are run, from its files. Nothing here runs any of the project's code."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

from jkz.operations.onboarding import node_guesses, python_guesses
from jkz.operations.onboarding.guess import Guess
from jkz.operations.onboarding.project_files import ProjectFiles
from jkz.text.command_lines import in_sequence, words

MOST_GUESSES = 6  # for one language
PRE_COMMIT = Guess(words("pre-commit run --all-files --show-diff-on-failure"))
PRE_COMMIT_FILE = ".pre-commit-config.yaml"
_SOURCE = r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|php|cs|fs|c|cc|cpp|swift|dart|exs?|lua|sh|bats|t)"
_TEST_FILE = rf"((.*/)?(tests?|specs?|__tests__)/.*[^_]|(.*/)?test_[^/]*|.*([._-](test|spec)|[a-z]Tests?)){_SOURCE}"


def by_language(files: ProjectFiles) -> dict[str, list[Guess]]:
    """The guesses for each language that the project has tests in, the likeliest first."""
    found = {}
    for language, guesses in LANGUAGES.items():
        if distinct := _distinct(guesses(files)):
            found[language] = distinct
    if re.search(r"^test\s*:(?!=)", files.text("Makefile"), re.MULTILINE):
        first = next(iter(found), "make")
        guesses_so_far = found.setdefault(first, [])
        usual = [guess for guess in guesses_so_far if not guess.last_resort]
        make = Guess(("make", "test"), last_resort=bool(usual))
        found[first] = [*usual, make, *guesses_so_far[len(usual) :]]
    return found


def test_files(files: ProjectFiles) -> list[str]:
    return files.matching(_TEST_FILE)


def _distinct(guesses: Iterable[Guess]) -> list[Guess]:
    found: dict[object, Guess] = {}
    for guess in guesses:
        found.setdefault((guess.run, guess.setup), guess)
    usual = [guess for guess in found.values() if not guess.last_resort]
    return usual[:MOST_GUESSES] + [guess for guess in found.values() if guess.last_resort][:MOST_GUESSES]


def _rust(files: ProjectFiles) -> Iterator[Guess]:
    if "workspace" in files.table("Cargo.toml"):
        yield Guess(words("cargo test --workspace"))
    elif "Cargo.toml" in files:
        yield Guess(words("cargo test"))


def _go(files: ProjectFiles) -> Iterator[Guess]:
    """`./...` stops at a folder that is a module of its own."""
    modules = [posixpath.dirname(name) for name in files.matching(r"(.*/)?go\.mod")]
    tests = files.matching(r".*_test\.go")
    tested = set()
    for name in tests:
        around = [module for module in modules if not module or name.startswith(f"{module}/")]
        if around:
            tested.add(max(around, key=len))
    runs = []
    for module in sorted(tested):
        in_module = ("-C", module) if module else ()
        runs.append(("go", "test", *in_module, "./..."))
    if runs:
        yield Guess(in_sequence(*runs))
    if len(runs) > 1 and "" in tested:
        yield Guess(runs[0], last_resort=True, caveat="It leaves out the modules in other folders.")


def _java(files: ProjectFiles) -> Iterator[Guess]:
    if not files.matching(r"(.*/)?src/test/.*"):
        return
    if "pom.xml" in files:
        programs = ["./mvnw", "mvn"] if "mvnw" in files else ["mvn"]
        for program in programs:
            yield Guess((program, "-B", "test"), junit="**/target/surefire-reports/TEST-*.xml")
    if files.matching(r"(build|settings)\.gradle(\.kts)?"):
        programs = ["./gradlew", "gradle"] if "gradlew" in files else ["gradle"]
        for program in programs:
            yield Guess((program, "--no-daemon", "test"), junit="**/build/test-results/**/TEST-*.xml")


def _dotnet(files: ProjectFiles) -> Iterator[Guess]:
    projects = files.matching(r".*\.(cs|fs|vb)proj")[:200]
    tested = [name for name in projects if re.search(r"Test\.Sdk|xunit|nunit|mstest", files.text(name), re.IGNORECASE)]
    if not tested:
        return
    for solution in files.matching(r"(src/)?[^/]*\.slnx?")[:1]:
        yield Guess(("dotnet", "test", _as_path(solution)))
    yield Guess(in_sequence(*(("dotnet", "test", _as_path(name)) for name in tested)))


def _as_path(name: str) -> str:
    return f"./{name}" if name.startswith("-") else name


def _php(files: ProjectFiles) -> Iterator[Guess]:
    packages = files.table("composer.json", "require-dev")
    if "composer.json" in files:
        install = words("composer install --no-interaction")
    else:
        install = ()
    is_configured = bool(files.matching(r"phpunit(\.dist)?\.xml(\.dist)?"))
    if is_configured:
        folders = []
    else:
        folders = sorted({name.split("/")[0] for name in files.matching(r"tests?/.*\.php")})
    options = ("--log-junit", ".phpunit.junit.xml", *folders)
    if "pestphp/pest" in packages:
        yield Guess(("vendor/bin/pest", *options), install, junit=options[1])
    if is_configured or folders:
        if install:
            yield Guess(("vendor/bin/phpunit", *options), install, junit=options[1])
        yield Guess(("phpunit", *options), install, junit=options[1], last_resort=bool(install))
    if "test" in files.table("composer.json", "scripts"):
        yield Guess(words("composer run-script test"), install, last_resort=True)


def _ruby(files: ProjectFiles) -> Iterator[Guess]:
    """The system's gems cannot be written in a job."""
    if "Gemfile" not in files:
        return
    install = in_sequence(words("bundle config set --local path vendor/bundle"), words("bundle install"))
    if files.matching(r"spec/.*_spec\.rb"):
        yield Guess(words("bundle exec rspec"), install)
    if "Rakefile" in files and files.matching(r"test/.*\.rb"):
        yield Guess(words("bundle exec rake test"), install)


def _cmake(files: ProjectFiles) -> Iterator[Guess]:
    if re.search(r"enable_testing|include\s*\(\s*CTest", files.text("CMakeLists.txt"), re.IGNORECASE):
        test = words("ctest --test-dir build --output-on-failure --output-junit ctest.xml")
        yield Guess(in_sequence(words("cmake -B build"), words("cmake --build build"), test), junit="build/ctest.xml")


LANGUAGES: dict[str, Callable[[ProjectFiles], Iterable[Guess]]] = {
    "node": node_guesses.guesses,
    "rust": _rust,
    "go": _go,
    "java": _java,
    "python": python_guesses.guesses,
    "dotnet": _dotnet,
    "php": _php,
    "ruby": _ruby,
    "cmake": _cmake,
}
