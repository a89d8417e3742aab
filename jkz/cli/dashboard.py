"""The HTTP server, with pages for people."""

import sys

from runa import Context, command


@command(mcp=False)
def dashboard(ctx: Context, host: str = "127.0.0.1", port: int = 8000, allow_host: list[str] | None = None) -> None:
    """Serve a live board where people read and approve. It serves the tools over HTTP too.

    On a terminal, on loopback and with no --allow-host, it prints a one-time link that signs you in as an approver.

    Args:
        host: The address to listen on.
        port: The port to listen on. 0 picks a free one.
        allow_host: Another name by which people and agents reach the server, such as a proxy's.
    """
    from jkz.dashboard.site import Site

    site = Site()
    is_private = sys.stdout.isatty() and host in ("127.0.0.1", "::1", "localhost") and not allow_host

    def ready(url: str) -> None:
        if is_private:
            # One print for each line: the link then goes out with its line end, and no log line can join the key.
            print("Open this link to sign in. It works once:")
            print(f"{url}/enter?key={site.sign_ins.invite()}")
        else:
            print(f"The dashboard is at {url}/. Sign in with a token.")

    ctx.serve(host=host, port=port, allow_hosts=allow_host or (), routes=site.routes(), ready=ready)
