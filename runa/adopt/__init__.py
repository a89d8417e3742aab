"""An existing Typer program as a runa app. Only this package knows how Typer runs a command."""
