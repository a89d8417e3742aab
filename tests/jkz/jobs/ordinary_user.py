"""As root, in a mount namespace of its own: `ordinary_user.py PROGRAM...` runs the program as nobody.

Python and the project may lie under a folder that only root can enter, so such a folder is covered with an open one
that has only those.
"""

import os
import subprocess
import sys
from pathlib import Path

NOBODY = 65534

needed = {Path(path).resolve() for path in (sys.prefix, sys.base_prefix, Path.cwd())}
handles = {path: os.open(path, os.O_PATH) for path in sorted(needed)}
for closed in sorted({parent for path in needed for parent in path.parents if not parent.stat().st_mode & 0o001}):
    if closed.exists():
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", closed], check=True)
for path, handle in handles.items():
    if not path.exists():
        path.mkdir(parents=True)
        subprocess.run(["mount", "--no-canonicalize", "--bind", f"/proc/{os.getpid()}/fd/{handle}", path], check=True)
os.setgroups([])
os.setgid(NOBODY)
os.setuid(NOBODY)
os.execv(sys.argv[1], sys.argv[1:])
