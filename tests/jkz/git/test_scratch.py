"""A killed process's temporary folder is cleared away, and a living one's is not."""

import sys

from jkz.git import scratch
from tests.processes import PATIENCE, Process

HOLDS = """
import sys
from pathlib import Path
from jkz.git import scratch

with scratch.folder(Path.cwd()) as folder:
    (folder / "code.py").write_text("private")
    print("made", flush=True)
    sys.stdin.read()
"""


def test_the_next_folder_clears_a_killed_processs_and_leaves_a_living_ones(tmp_path):
    with Process([sys.executable, "-c", HOLDS], cwd=tmp_path) as other:
        assert other.lines.get(timeout=PATIENCE) == b"made\n"
        with scratch.folder(tmp_path):
            assert len(list(tmp_path.rglob("code.py"))) == 1
        other.process.kill()
        other.wait()
    with scratch.folder(tmp_path) as own, scratch.folder(tmp_path):
        assert own.is_dir()
        assert list(tmp_path.rglob("code.py")) == []
    assert list(tmp_path.iterdir()) == []
