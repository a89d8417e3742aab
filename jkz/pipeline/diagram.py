"""The table as a Mermaid diagram, for the docs: `python -m jkz.pipeline.diagram`."""

from collections.abc import Iterator

from jkz.pipeline.guards import GUARDS
from jkz.pipeline.table import TABLE, Row


def diagram() -> str:
    return "\n    ".join(
        ["stateDiagram-v2", "[*] --> ready: register", *(arrow for row in TABLE for arrow in _arrows(row))]
    )


def _arrows(row: Row) -> Iterator[str]:
    """A row with many ends is drawn as one arrow, to or from a box that lists them."""
    needs = [GUARDS[need].label for need in row.needs]
    if row.action:
        needs.insert(0, f"a person's {row.action}")
    label = f": {', '.join(needs)}" if needs else ""
    box = f"{row.action or row.targets[0]}_phases"
    if many := next((ends for ends in (row.sources, row.targets) if len(ends) > 2), None):
        yield f'state "{", ".join(many)}" as {box}'
    sources = [box] if row.sources is many else row.sources
    targets = [box] if row.targets is many else row.targets
    for source in sources:
        for target in targets:
            yield f"{source} --> {target}{label}"


if __name__ == "__main__":
    print(diagram())
