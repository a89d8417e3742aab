"""The time that the rules and the store go by. jkz keeps whole Unix seconds, and shows them in UTC."""

import time


def now() -> int:
    return int(time.time())


def stamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
