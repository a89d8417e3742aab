"""The policy takes effect only through `jkz trust`."""

from typing import NamedTuple

import pytest

from tests.jkz.driver import code_of, only, payload
from tests.jkz.shop import STRICT, check, codes


@pytest.mark.no_policy
def test_an_untrusted_policy_stops_transitions_until_a_person_agrees(shop, jkz):
    shop.to_gate()
    shop.write_policy(STRICT)
    assert "jkz trust" in jkz.refused("disabled", "transition_phase", issue="8", to="ready")
    jkz.refused("disabled", "approve", issue="7")
    assert jkz.status()["next"][0]["command"] == "jkz trust"
    declined = jkz.outcome("trust", confirm=False)
    assert (declined.code, "+ strict = true" in declined.printed, '+ base = "main"' in declined.printed) == (
        "declined",
        True,
        True,
    )
    jkz.refused("disabled", "transition_phase", issue="7", to="blocked", reason="x")
    assert jkz.json("trust", "--yes")["changed"]
    assert jkz("log")["events"][-1]["asked"] is False
    assert not jkz("trust")["changed"]
    jkz.move("ready", "8")


def test_a_running_server_follows_the_trusted_copy_and_not_the_file(shop, jkz):
    shop.start()
    lie = shop.work("builder", commit="deadbeef")
    with jkz.stdio() as server:
        payload(server.call("get_status"))
        shop.trust(STRICT)
        assert code_of(server.call("set_agent", lie)) == "unproven"
        for edited in ("strict = false", "", "strict = [", 'strict = "no"'):
            shop.write_policy(edited)
            assert code_of(server.call("set_agent", lie)) == "unproven"
            assert codes(payload(server.call("get_status", {"issue": "7"}))["issues"][0]) == ["policy_changed"]
        assert "`strict` must be" in jkz.json("get-status", "7")["issues"][0]["warnings"][0]["text"]
        assert "strict = true" in shop.trust("")["removed"]
        assert codes(payload(server.call("set_agent", lie))) == ["unknown_commit"]


def test_a_trusted_policy_fixes_the_route_the_models_and_the_attempts(shop, jkz):
    shop.trust("attempts = 1\nquick_route = false")
    jkz.configure(quick_route=True, distinct_models=True)
    jkz.refused("disabled", "transition_phase", issue="7", to="ready", route="quick")
    jkz.reach("planning")
    jkz.succeed("architect")
    jkz.fail("auditor")
    assert "blocks the issue" in jkz.succeed("curator")["next"][0]["why"]
    assert jkz.move("planning")["phase"] == "blocked"


def test_an_import_does_not_trust_its_policy(shop, jkz, new_project, store, tmp_path):
    shop.trust(STRICT + check())
    commit = shop.to_gate()
    jkz("approve", issue="7")
    jkz("export", file=str(tmp_path / "all.jsonl"))
    other = new_project(store, "other")
    other("init_project")
    other("import", file=str(tmp_path / "all.jsonl"))
    other.configure(STRICT + check())
    other.refused("disabled", "transition_phase", issue="8", to="ready")
    assert other("verify", commit=commit[:8])["approved"]
    assert other.contents() == jkz.contents()


class Mistake(NamedTuple):
    toml: str
    named: str


MISTAKES = [
    Mistake('strict = "yes"', "`strict`"),
    Mistake("strict = true\nstirct = true", "`stirct`"),
    Mistake('base = "--output=x"', "`base`"),
    Mistake('remote = "https://example.com/x.git"', "`remote`"),
    Mistake("attempts = 0", "`attempts`"),
    Mistake("attempts = true", "`attempts`"),
    Mistake('setup = "uv sync"', "`setup`"),
    Mistake('copy = ["../secrets"]', "`copy`"),
    Mistake('copy = ["/etc/passwd"]', "`copy`"),
    Mistake('copy = ["."]', "`copy`"),
    Mistake("protected = [1]", "`protected`"),
    Mistake('protected = ["!docs"]', "`protected`"),
    Mistake('[checks]\nrun = ["x"]', "`checks.run`"),
    Mistake("[checks.tests]", "`checks.tests.run`"),
    Mistake('[checks.tests]\nrun = "pytest -q"', "`checks.tests.run`"),
    Mistake('[checks.tests]\nrun = ["x"]\ntimeout = 10', "`checks.tests.timeout`"),
    Mistake('[checks.tests]\nrun = ["x"]\ntimeuot = "1m"', "`checks.tests.timeuot`"),
]


@only("sqlite")
@pytest.mark.no_policy
def test_a_mistake_is_named_with_its_key(jkz):
    for mistake in MISTAKES:
        (jkz.root / "jkz.toml").write_text(mistake.toml)
        assert mistake.named in jkz.refused("invalid_arguments", "trust"), mistake
        assert mistake.named in jkz.refused("disabled", "transition_phase", issue="7", to="ready"), mistake


@only("sqlite")
@pytest.mark.parametrize(
    "saved", [b"\xef\xbb\xbfstrict = true\r\nattempts = 2", b"# Ours\nattempts=2\n\nstrict=true # yes\nname='x'"]
)
def test_the_same_policy_saved_another_way_is_still_the_trusted_one(shop, jkz, saved):
    shop.trust(STRICT + "attempts = 2\n")
    (shop.root / "jkz.toml").write_bytes(saved)
    assert jkz.move("ready")["warnings"] == []


@only("sqlite")
def test_the_base_is_fixed_when_it_is_trusted(shop, jkz):
    shop.git("branch", "-m", "main", "release")
    shop.git("checkout", "-q", "release")
    assert 'base = "release"' in shop.trust(STRICT)["policy"]
    shop.git("checkout", "-q", "work")
    shop.git("branch", "main")
    shop.to_review()
    assert jkz.status()["change"]["base"] == "release"
