"""Small real projects with a bug: `total` forgets the discount. Each test hands in one change to one of them."""

import json
import sys
from contextlib import closing, contextmanager
from itertools import count
from typing import NamedTuple

from tests.jkz.driver import Driver
from tests.jkz.shop import Shop, check

PYTEST = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "-p", "no:cacheprovider"]


class Language(NamedTuple):
    """`code` and `tests` name two of the `files`. `new_test` and `idle_test` are added to the end of `tests`."""

    files: dict[str, str]
    run: list[str]
    code: str
    tests: str
    new_test: str  # It fails until the bug is fixed.
    idle_test: str = ""  # It passes either way.

    def edited(self, name, old, new):
        assert old in self.files[name]
        return {name: self.files[name].replace(old, new, 1)}

    @property
    def broken(self):
        """The test `adds` fails on this, and no other."""
        return self.edited(self.code, "price + tax", "price - tax")

    @property
    def fixed(self):
        return self.edited(self.code, "price + tax", "price + tax - discount")

    def with_test(self, text):
        return {self.tests: self.files[self.tests] + text}


PYTHON = Language(
    files={
        "cart.py": "def total(price, tax, discount):\n    return price + tax\n",
        "tests/test_cart.py": """import pytest

from cart import total


def test_adds():
    assert total(10, 2, 0) == 12


def test_free():
    assert total(0, 0, 0) == 0
""",
        "pyproject.toml": '[project]\nversion = "1.0"\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
        "Makefile": f"VERSION = 1\n\ntest:\n\t{' '.join(PYTEST)}\n\ndocs:\n\techo $(VERSION)\n",
    },
    run=["make", "test"],
    code="cart.py",
    tests="tests/test_cart.py",
    new_test="\n\ndef test_discount():\n    assert total(10, 0, 3) == 7\n",
    idle_test="\n\ndef test_discount():\n    assert total(10, 0, 3) > 0\n",
)


def package(script, **more):
    return {"package.json": json.dumps({"name": "cart", "version": "1.0.0", "scripts": {"test": script}, **more})}


def javascript(script, imports):
    tests = f"""import assert from 'node:assert';
{imports}
import {{ total }} from '../cart.js';

test('adds', () => {{
  assert.equal(total(10, 2, 0), 12);
}});

test('free', () => {{
  assert.equal(total(0, 0, 0), 0);
}});
"""
    return Language(
        files={
            "cart.js": "export function total(price, tax, discount) {\n  return price + tax;\n}\n",
            "test/cart.test.js": tests,
            **package(script, type="module"),
        },
        run=["npm", "test"],
        code="cart.js",
        tests="test/cart.test.js",
        new_test="\ntest('discount', () => {\n  assert.equal(total(10, 0, 3), 7);\n});\n",
        idle_test="\ntest('discount', () => {\n  assert.ok(total(10, 0, 3) > 0);\n});\n",
    )


NODE = javascript("node --test", "import { test } from 'node:test';")
VITEST = javascript("vitest run", "import { test } from 'vitest';")
JEST = javascript('NODE_OPTIONS="$NODE_OPTIONS --experimental-vm-modules" jest', "")

GO = Language(
    files={
        "go.mod": "module example.com/cart\n\ngo 1.21\n",
        "cart.go": "package cart\n\nfunc Total(price, tax, discount int) int {\n\treturn price + tax\n}\n",
        "cart_test.go": """package cart

import "testing"

func TestAdds(t *testing.T) {
	if Total(10, 2, 0) != 12 {
		t.Fatal("wrong total")
	}
}

func TestFree(t *testing.T) {
	if Total(0, 0, 0) != 0 {
		t.Fatal("wrong total")
	}
}
""",
    },
    run=["sh", "-c", "go test $(go list ./...)"],
    code="cart.go",
    tests="cart_test.go",
    new_test='\nfunc TestDiscount(t *testing.T) {\n\tif Total(10, 0, 3) != 7 {\n\t\tt.Fatal("wrong total")\n\t}\n}\n',
)

RUST = Language(
    files={
        "Cargo.toml": '[package]\nname = "cart"\nversion = "1.0.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
        "src/lib.rs": """pub fn total(price: i32, tax: i32, discount: i32) -> i32 {
    price + tax
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(total(10, 2, 0), 12);
    }

    #[test]
    fn free() {
        assert_eq!(total(0, 0, 0), 0);
    }
}
""",
    },
    run=["cargo", "test", "--quiet", "--offline"],
    code="src/lib.rs",
    tests="src/lib.rs",
    new_test="    #[test]\n    fn discount() {\n        assert_eq!(total(10, 0, 3), 7);\n    }\n",
)


class Project:
    """Each change is a new issue, on a branch of its own from the base."""

    def __init__(self, jkz, files, policy):
        self.jkz = jkz
        self.shop = Shop(jkz)
        self.keys = count(1)
        self.shop.git("checkout", "-q", "main")
        self.commit({"export.py": "\n\n", "test.py": None, **files})
        self.shop.trust(policy)

    def commit(self, files):
        """A file whose text is None is deleted."""
        for name, text in files.items():
            if text is None:
                self.shop.git("rm", "-q", name)
        return self.shop.commit({name: text for name, text in files.items() if text is not None})

    def build(self, files, issue_type="feature"):
        """Start an issue and commit the files. Returns its key."""
        key = str(next(self.keys))
        self.shop.git("checkout", "-qb", f"work-{key}", "main")
        self.jkz.move("ready", key, route="quick", issue_type=issue_type)
        self.jkz.move("building", key)
        self.commit(files)
        return key

    def checked(self, files, issue_type="feature"):
        """The status of a new issue, once its checks have run on these files."""
        key = self.build(files, issue_type)
        self.shop.do("builder", key)
        self.shop.move("reviewing", key)
        self.jkz("check", issue=key)
        return self.jkz.status(key)

    def at_gate(self, files, issue_type="feature"):
        key = self.checked(files, issue_type)["issue"]
        self.shop.do("judge", key)
        return key


@contextmanager
def project_in(folder, language, policy=""):
    with closing(Driver(folder.resolve(), None)) as jkz:
        jkz("init_project")
        yield Project(jkz, language.files, policy + check(*language.run))


def warnings_of(entry):
    """By their codes, apart from the one for a protected file."""
    return {each["code"]: each for each in entry["warnings"] if each["code"] != "protected_path"}
