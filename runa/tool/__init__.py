"""The `runa` command, which is itself a runa app."""

from importlib.metadata import version

from runa import App
from runa.tool import check, diff, docs, install, schema, skill

app = App(
    "runa",
    version=version("runa-jkz"),
    description="Tools for the authors and users of runa apps.",
    commands=[check, docs, skill, schema, diff, install],
)
