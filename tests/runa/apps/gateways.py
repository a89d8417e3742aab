"""An app with a task, and with FastMCP's tool search or code mode if GATEWAY names one."""

import os
import time
from pathlib import Path

from runa import App, Context, command


@command(scope="read")
def look(ctx: Context) -> str:
    """Look at the books."""
    return f"looked as {ctx.caller}"


@command(scope="write")
def burn() -> str:
    """Burn the books."""
    return "burnt"


def setup(server):
    server.tool(lambda: "shredded", name="shred", description="Shred the books.")
    if os.environ.get("GATEWAY") == "search":
        from fastmcp.server.transforms.search import BM25SearchTransform

        server.add_transform(BM25SearchTransform())
    if os.environ.get("GATEWAY") == "code":
        from fastmcp.experimental.transforms.code_mode import CodeMode

        server.add_transform(CodeMode())


if os.environ.get("GATEWAY") == "tasks":

    @command(scope="read", task=True, requires=["audit"])
    def audit(ctx: Context, path: Path | None = None, how: str = "well") -> dict[str, str]:
        """Audit the books."""
        if how == "crash":
            raise RuntimeError("private detail")
        if how == "ask":
            ctx.confirm("Audit?")
        while how == "slowly" and not ctx.cancelled:
            ctx.progress(1, 2, "halfway")
            time.sleep(0.02)
        Path(f"ended-{how}").touch()
        return {"by": f"{ctx.surface} {ctx.caller} {dict(ctx.claims)}"}


app = App("gateways", setup_mcp=setup)

if __name__ == "__main__":
    app.run()
