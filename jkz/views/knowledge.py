"""The vault, search hits, patterns and sessions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jkz.views.layout import columns, facts, line, more, paragraphs, quoted, section, table, when

if TYPE_CHECKING:
    from jkz.issues.sessions import Restored, Sessions, Snapshot
    from jkz.knowledge.librarian.ranking import Hits
    from jkz.knowledge.patterns import Pattern, Patterns
    from jkz.knowledge.vault import Idea, Ideas


def format_ideas(result: Ideas) -> str:
    rows = [(i["slug"], i["status"], ", ".join(i["tags"]) or None, line(i["title"], 70)) for i in result["items"]]
    empty = "No idea found. Add one: jkz vault add TITLE"
    return paragraphs(table("slug, status, tags, title", rows, empty), more(result["next_cursor"]))


def format_idea(item: Idea) -> str:
    details = {
        "slug": item["slug"],
        "status": item["status"],
        "tags": ", ".join(item["tags"]),
        "from issue": item["issue"],
    }
    return paragraphs(f"{line(item['title'])}\n{facts(details)}", item["body"] and quoted(item["body"]))


def format_removed(item: Idea) -> str:
    return f"Removed {item['slug']}."


def format_hits(result: Hits) -> str:
    found = [f"{line(hit['source'])}\n{quoted(hit['excerpt'])}" for hit in result["hits"]]
    return paragraphs(*found or ["Nothing matches."], result.get("warning"), more(result["next_cursor"]))


def format_patterns(result: Patterns) -> str:
    rows = [(p["id"], f"{p['score']:.2f}", p["state"], p["role"], p["text"]) for p in result["patterns"]]
    return paragraphs(
        table("id, score, state, role, text", rows, "No pattern matches and fits the budget."),
        more(result["next_cursor"]),
    )


def format_pattern(result: Pattern) -> str:
    return f"Pattern {result['id']} is {result['state']}: {line(result['text'])}"


def format_sessions(result: Sessions) -> str:
    rows = [(s["name"], when(s["saved_at"]), ", ".join(s["issues_held"]) or None) for s in result["sessions"]]
    return paragraphs(table("session, saved, holds", rows, "No session has been saved."), more(result["next_cursor"]))


def format_saved(snapshot: Snapshot) -> str:
    return f"Saved session {line(snapshot['session'])}. Open issues: {snapshot['open_issues']}."


def format_restored(result: Restored) -> str:
    git = result["git"]
    notes = {"Done": result["done"], "Decisions": result["decisions"]}
    notes |= {"Next steps": result["next_steps"], "Gotchas": result["gotchas"]}
    if git:
        details = {"branch": git["branch"], "head": git["head"], "changed": ", ".join(git["changed_files"])}
    else:
        details = {}
    changes = [(f"{c['what']} {c.get('issue', '')}", c["was"], "->", c["now"]) for c in result["changes"]]
    return paragraphs(
        f"Session {line(result['session'])}, saved {when(result['saved_at'])}\n{quoted(result['summary'])}",
        *(section(title, "\n".join(f"  - {line(note)}" for note in texts)) for title, texts in notes.items()),
        section("Git", facts(details)),
        section("Issues", columns(((i["issue"], i["phase"], f"round {i['round']}") for i in result["issues"]), "  ")),
        section("Changed since", columns(changes, "  ") or "  Nothing."),
        f"Holds renewed: {', '.join(result['renewed'])}" if result["renewed"] else None,
        more(result.get("next_cursor")),
    )
