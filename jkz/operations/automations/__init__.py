"""Programs and built-ins that run on an event, on a schedule or when triggered."""
