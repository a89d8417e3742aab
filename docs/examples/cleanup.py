"""A command that asks before it deletes, shows its progress, and stops when it is cancelled."""

from pathlib import Path

from runa import App, Context, command


@command(scope="write", destructive=True, timeout=60)
def clean(ctx: Context, pattern: str = "*.tmp") -> str:
    """Delete files in the working directory.

    Args:
        pattern: Which names to delete.
    """
    files = sorted(path for path in Path.cwd().iterdir() if path.is_file() and path.match(pattern))
    ctx.confirm(f"Delete {len(files)} files that match {pattern}?")
    for done, file in enumerate(files, 1):
        if ctx.cancelled:
            return f"Stopped after {done - 1} files."
        file.unlink()
        ctx.progress(done, len(files), file.name)
    return f"Deleted {len(files)} files."


app = App("cleanup", version="1.0.0")

if __name__ == "__main__":
    app.run()
