"""One project: where it is, its settings and jkz.toml, its event log, and the workspace that holds them."""
