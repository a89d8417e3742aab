"""What jkz sees for itself in the project's git repository: commits, diffs, citations, clones and snapshots.

All of it starts programs, so none of it may run inside a transaction of the store.
"""
