"""Keys and large files in a report. Each key is made up here, in pieces, so that no scanner takes it for one."""

import pytest

from jkz.checks import keys
from tests.jkz.shop import codes

AWS = "AKIA" + "Q7RW2XK4" * 2
HEADING = "-----BEGIN RSA PRIVATE" + " KEY-----"
KEYS = {
    "aws": f'client = connect(os.environ.get("ID", "{AWS}"))  # pragma: allowlist secret',
    "github": "token: ghp" + "_" + "a1B2" * 9,
    "fine-grained github": "github_pat" + "_" + "a1B2" * 21,
    "anthropic": "KEY=sk-ant" + "-api03-" + "a1B2" * 24,
    "stripe": "'sk_live" + "_" + "a1B2" * 6 + "'",
    "slack": "xoxb" + "-1234567890-1234567890-" + "a1b2" * 6,
    "private": f"{HEADING}\n" + "MIIEow1B" * 8,
    "far into a line": "x " * 50_993 + AWS,
}
NO_KEYS = {
    "a reader of keys": f'if text.startswith("{HEADING}"):\n    return load_the_private_key_from_its_text(text)',
    "a gene": "TTGACCAGGTTACCAGGTTAACCGGTTAAGGTTCC ACCAGGTTACCAGGTTAACCGGTT",
    "a hash": 'integrity = "sha512-' + "a1B2" * 22 + '"\npassword = "hunter2"',
}


@pytest.mark.parametrize("name", KEYS)
def test_a_key_is_found_at_its_line(name):
    found = keys.in_hunk(keys.Hunk("a.py", 7, ["", *KEYS[name].split("\n")]))
    assert [key.line for key in found] == [8]


@pytest.mark.parametrize("name", NO_KEYS)
def test_what_only_looks_like_one_is_not(name):
    assert keys.in_hunk(keys.Hunk("a.py", 1, NO_KEYS[name].split("\n"))) == []


def test_a_report_with_a_key_is_refused_until_a_person_allows_its_path(shop):
    shop.trust("strict = false\n")
    shop.start()
    shop.commit({'fixtures/an "odd" name.py': f"++ b/x\n\n{KEYS['aws']}\n", ".gitattributes": "*.py -diff\n"})
    said = shop.refused("key_added", "builder")
    assert 'fixtures/an "odd" name.py:3 (AWS Access Key)' in said
    assert AWS not in said
    shop.trust('allow_keys = ["fixtures/"]\n')
    assert shop.do("builder")["change"]["file_count"] == 2


def test_a_key_that_the_base_has_may_move_and_a_new_large_file_is_a_warning(shop):
    shop.git("checkout", "-q", "main")
    shop.commit({"old.py": f"{KEYS['aws']}\n", "old.bin": "\0" * 5_000_001})
    shop.git("checkout", "-qB", "work")
    shop.git("mv", "old.py", "new.py")
    shop.git("mv", "old.bin", "new.bin")
    shop.to_gate({"dump.bin": "\0" * 5_000_002, "small.bin": "\0" * 5_000_000})
    entry = shop.jkz.status()
    assert entry["warnings"][codes(entry).index("large_file")]["files"] == ["dump.bin"]
