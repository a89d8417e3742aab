"""Run each argument as a jkz command line with `--json`, in a fork of this process. It runs under any version."""

import os
import shlex
import sys

import peewee  # noqa: F401  Imported once, for all the forks.
import typer  # noqa: F401

from jkz.app import app

for line in sys.argv[1:]:
    if os.fork() == 0:
        app.run([*shlex.split(line), "--json"])
    if os.wait()[1]:
        sys.exit(f"failed: jkz {line}")
