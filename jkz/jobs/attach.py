"""Starts a person's command inside a sandbox, and gives it its terminal: `attach.py COMMAND_AS_JSON`.

jkz starts this file as a script, so it uses only the standard library. A sandbox begins with no controlling terminal,
without which a shell has neither Ctrl-C nor job control.
"""

import fcntl
import json
import os
import signal
import sys
import termios

NOT_STARTED = 127


def main() -> None:
    argv = json.loads(sys.argv[1])
    if child := os.fork():  # Only a process that leads no group can begin a session.
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        sys.exit(128 - status if status < 0 else status)
    if os.isatty(0):
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the program would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]} could not be started: {error.strerror}", file=sys.stderr)
        sys.exit(NOT_STARTED)


if __name__ == "__main__":
    main()
