"""What a command is, and the one path that every call takes. Nothing here knows a surface."""
