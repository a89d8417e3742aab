"""Pages rendered in this process, where a test controls the clock."""

import html
import re

from jkz.config.workspace import Actor
from jkz.dashboard.rendering import render
from jkz.dashboard.sign_ins import Person

ADA = Actor("ada", "dashboard")


def markup(jkz, page, **query):
    frame = {"project": "shop", "person": Person("ada", True, "key"), "waiting": 0, "address": "/"}
    return render(page.__name__, frame | page(jkz.workspace, query)).body.decode().partition("<main")[2]


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def shown(jkz, page, **query):
    return " ".join(text_of(markup(jkz, page, **query)).split())
