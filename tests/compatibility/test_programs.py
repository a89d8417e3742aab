"""Programs keep working: what was written against the release runs on today's code, but for the changelog's breaks."""

import json
import re
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.compatibility.breaks import BREAKS, unannounced, upgraded
from tests.compatibility.versions import ROOT, TODAY, Version, lost
from tests.examples import has_examples, run_page

pytestmark = pytest.mark.outside
SIGNATURES = Path(__file__).with_name("signatures.py")
# What runa and jkz themselves say to people may be reworded. What a user's own command gives may not.
OWN_WORDS = re.compile(r"\b(jkz|runa) |--help|&$|\btoken (list|revoke)")
ERROR_CODE = re.compile(r'Error \((\w+)\)|"code": ?"(\w+)"')


def broken_examples(page, source, release, today, folder):
    """Where today's output is not the page's, the release runs the page too, to tell new wording from a break."""
    text = page.read_text("utf-8")
    after = run_page(upgraded(page.name, text), source / "docs", folder / "today", today.env)
    if all(step.as_shown for step in after):
        return
    before = run_page(text, source / "docs", folder / "release", release.env)
    for old, new in zip(before, after, strict=True):
        assert old.as_shown, f"The release fails its own example:\n$ {old.command}\n{old.output}"
        if (old.status, ERROR_CODE.findall(old.output)) != (new.status, ERROR_CODE.findall(new.output)):
            kept = False
        elif new.as_shown or old.status:
            kept = True
        elif old.output.startswith(("{", "[")):
            kept = not any(lost(json.loads(old.output), json.loads(new.output)))
        else:
            kept = bool(OWN_WORDS.search(old.command))
        if not kept:
            yield f"{page.name}: $ {new.command}\nexited with {new.status}:\n{new.output}"


def broken_signatures(release, today, folder):
    before, after = (json.loads(each.at(folder).text(f"python '{SIGNATURES}'")) for each in (release, today))
    for name, old in before.items():
        if (new := after.get(name)) is None:
            yield f"{name} is gone"
            continue
        for key, was in old.items():
            if key not in new or was["position"] not in (None, new[key]["position"]):
                yield f"{name}: {key} has gone or moved"
        for key, now in new.items():
            if now["required"] and not old.get(key, {}).get("required"):
                yield f"{name}: {key} has become required"


def examples_of(page):
    blocks = MarkdownIt().parse(page.read_text("utf-8")) if page.exists() else []
    return [block.content for block in blocks if block.type == "fence"]


def is_in_todays_manual(page, source):
    """Whether tests/test_docs.py runs the same examples already."""
    examples = examples_of(page)
    uses_example_files = any("docs/examples" in example for example in examples)
    return not uses_example_files and examples == examples_of(ROOT / page.relative_to(source))


def surface_breaks(session, recorded, target):
    done = session.run(f"runa diff '{recorded}' '{target}' --json")
    assert done.returncode in (0, 1), done.stderr
    return unannounced(json.loads(done.stdout)["breaking"])


def test_each_allowed_break_is_in_the_changelog():
    changelog = (ROOT / "docs/changelog.md").read_text("utf-8")
    assert [each.changelog for each in BREAKS if each.changelog not in changelog] == []


def test_the_examples_in_the_releases_manual_still_work(source, release, tmp_path):
    pages = [source / "README.md", *sorted((source / "docs").rglob("*.md"))]
    pages = [page for page in pages if has_examples(page.read_text("utf-8"))]
    assert len(pages) > 10
    broken = []
    for number, page in enumerate(pages):
        if not is_in_todays_manual(page, source):
            broken += unannounced(broken_examples(page, source, release, TODAY, tmp_path / str(number)))
    assert not broken, "\n".join(broken)


def test_the_releases_tour_still_reaches_its_end(source, tmp_path):
    assert "Issue 1 is merged and completed" in TODAY.at(tmp_path / "tour").text(
        f"python '{source}/docs/examples/tour.py'"
    )


def test_jkz_still_has_the_surface_that_the_release_recorded(source, tmp_path):
    assert surface_breaks(TODAY.at(tmp_path / "diff"), source / "docs/jkz/surface.json", "jkz.app:app") == []


@pytest.mark.parametrize(
    "target", ["runa.tool:app", "docs/examples/cleanup.py", "docs/examples/adopted.py", "tests/runa/apps/cases.py"]
)
def test_an_app_has_the_surface_that_it_had_on_the_release(source, release, tmp_path, target):
    target, folder = source / target if target.endswith(".py") else target, tmp_path / "diff"
    recorded = release.at(folder).text(f"runa schema '{target}'")
    (folder / "surface.json").write_text(recorded, "utf-8")
    assert surface_breaks(TODAY.at(folder), "surface.json", target) == []


def test_the_public_names_take_the_arguments_that_they_took(release, tmp_path):
    assert unannounced(broken_signatures(release, TODAY, tmp_path / "names")) == []


def test_these_checks_notice_a_break(source, release, tmp_path):
    """A copy of today's code loses a public name, a command, and what a user's function returns."""
    for package in ("runa", "jkz"):
        shutil.copytree(ROOT / package, tmp_path / package)
    damage = {
        "runa/clients/__init__.py": "__all__.remove('path_warning')",
        "jkz/cli/__init__.py": "from jkz.cli import people\ndel people.reopen",
        "runa/__init__.py": "import sys\nif sys.argv[0] == 'greet.py': print('noise')",
    }
    for name, lines in damage.items():
        with (tmp_path / name).open("a") as file:
            file.write(f"\n{lines}\n")
    wiring = tmp_path / "jkz/app.py"
    wiring.write_text(wiring.read_text().replace('"reopen",', ""))
    broken = Version(TODAY.scripts, PYTHONPATH=tmp_path)
    assert list(broken_signatures(release, broken, tmp_path / "names")) == ["runa.clients.path_warning is gone"]
    assert "noise" in next(broken_examples(source / "README.md", source, release, broken, tmp_path))
    found = surface_breaks(broken.at(tmp_path / "diff"), source / "docs/jkz/surface.json", "jkz.app:app")
    assert "reopen: it is gone." in found
