"""The command line: Typer parses, and everything else is left to the call path."""
