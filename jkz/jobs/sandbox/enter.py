"""Restricts this process, and then becomes the job's program: `enter.py ORDERS PROGRAM [ARGUMENT...]`.

jkz starts this file as a script, so on Linux it uses only the standard library. The numbers are those of the kernel's
linux/landlock.h, linux/seccomp.h and tables of system calls.
"""

import ctypes
import errno
import json
import os
import signal
import stat
import struct
import sys
from typing import Any

NOT_STARTED = 127

CREATE_RULESET = 444
ADD_RULE = 445
RESTRICT_SELF = 446
EXECUTE = 1
WRITE_FILE = 2
READ_FILE = 4
READ_DIR = 8
REFER = 1 << 13
TRUNCATE = 1 << 14
IOCTL_DEV = 1 << 15
RESOLVE_UNIX = 1 << 16
RIGHTS_BY_VERSION = {1: REFER - 1, 2: REFER, 3: TRUNCATE, 5: IOCTL_DEV, 9: RESOLVE_UNIX}
RIGHTS_OF_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
ABSTRACT_SOCKETS_AND_SIGNALS = 3
# The versions of Landlock that brought each.
HAS_TRUNCATE = 3
HAS_SCOPES = 6
HAS_UNIX_SOCKETS = 9

SYSTEM_CALLS = {
    "x86_64": {
        "architecture": 0xC000003E,
        "socket": 41,
        "socketpair": 53,
        "truncate": 76,
        "open": 2,
        "openat": 257,
        "add_key": 248,
        "request_key": 249,
        "keyctl": 250,
        "io_uring_setup": 425,
        "openat2": 437,
    },
    "aarch64": {
        "architecture": 0xC00000B7,
        "socket": 198,
        "socketpair": 199,
        "truncate": 45,
        "openat": 56,
        "add_key": 217,
        "request_key": 218,
        "keyctl": 219,
        "io_uring_setup": 425,
        "openat2": 437,
    },
}
LOAD = 0x20
AND = 0x54
IF_EQUAL = 0x15
IF_AT_LEAST = 0x35
RETURN = 0x06
ALLOW = 0x7FFF0000
FAIL_WITH = 0x00050000
X32_CALLS = 0x40000000
AF_UNIX = 1
SOCK_DGRAM = 2
SOCK_RAW = 3

Instruction = tuple[int, int, int, int]  # the operation, the jumps if true and if false, and the operand


def main() -> None:
    orders = json.loads(sys.argv[1])
    argv = sys.argv[2:]
    try:
        {"landlock": apply_landlock, "scopes": apply_scopes, "seatbelt": apply_seatbelt}[orders["apply"]](orders)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the program would inherit that.
            signal.signal(number, signal.SIG_DFL)
        os.execvp(argv[0], argv)
    except (OSError, RuntimeError) as error:
        cause = str(error)
        if isinstance(error, FileNotFoundError) and "/" in argv[0] and os.access(argv[0], os.F_OK):
            cause = "its #! line names no interpreter that the sandbox has, or ends in CRLF"
        print(f"{argv[0]} could not be started: {cause}", flush=True)
        sys.exit(NOT_STARTED)


def landlock_version() -> int:
    """0 if the kernel has none."""
    if sys.platform != "linux" or os.uname().machine not in SYSTEM_CALLS:
        return 0
    try:
        return call("syscall", CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def apply_landlock(orders: dict[str, Any]) -> None:
    version = orders["version"]
    handled = sum(rights for since, rights in RIGHTS_BY_VERSION.items() if since <= version)
    ruleset = new_ruleset(handled, version)
    for path in orders["read"]:
        allow(ruleset, path, EXECUTE | READ_FILE | READ_DIR)
    for path in orders["write"]:
        allow(ruleset, path, handled)
    restrict_self(ruleset)
    drop_capabilities()
    install_filter(closing_the_gaps(version))


def apply_scopes(orders: dict[str, Any]) -> None:
    """Inside bubblewrap. It shares the network, and with that the abstract sockets of X11 and D-Bus."""
    if orders["version"] >= HAS_SCOPES:
        restrict_self(new_ruleset(0, orders["version"]))


def apply_seatbelt(orders: dict[str, Any]) -> None:
    import nono_py

    capabilities = nono_py.CapabilitySet()
    for name, mode in (("read", nono_py.AccessMode.READ), ("write", nono_py.AccessMode.READ_WRITE)):
        for path in orders[name]:
            if stat.S_ISDIR(os.stat(path).st_mode):  # noqa: PTH116 (pathlib is slow to import)
                capabilities.allow_path(path, mode)
            else:
                capabilities.allow_file(path, mode)
    nono_py.apply(capabilities)


def call(function: str, *arguments: int | bytes | None) -> int:
    wide = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*wide)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"the kernel refused the sandbox: {os.strerror(ctypes.get_errno())}")
    return result


def new_ruleset(rights: int, version: int) -> int:
    scopes = ABSTRACT_SOCKETS_AND_SIGNALS if version >= HAS_SCOPES else 0
    attributes = struct.pack("QQQ", rights, 0, scopes)
    return call("syscall", CREATE_RULESET, attributes, len(attributes), 0)


def allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except (FileNotFoundError, PermissionError):
        return
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= RIGHTS_OF_FILES
    call("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)


def restrict_self(ruleset: int) -> None:
    call("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
    call("syscall", RESTRICT_SELF, ruleset, 0)


def drop_capabilities() -> None:
    """Root keeps none. With PR_SET_NO_NEW_PRIVS, it gets none back when it starts a program."""
    call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def closing_the_gaps(version: int) -> list[Instruction]:
    """A seccomp filter that refuses what this version of Landlock cannot."""
    numbers = SYSTEM_CALLS[os.uname().machine]
    unknown = (RETURN, 0, 0, FAIL_WITH | errno.ENOSYS)
    program = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, numbers["architecture"]), unknown]
    program += [(LOAD, 0, 0, 0), (IF_AT_LEAST, 0, 1, X32_CALLS), unknown]
    for name in ("add_key", "request_key", "keyctl"):  # the person's keys in the kernel
        program += refuse(numbers[name], errno.ENOSYS)
    if version < HAS_UNIX_SOCKETS:
        program += refuse(numbers["io_uring_setup"], errno.ENOSYS)  # It makes sockets with no system call.
        program += refuse_argument(numbers["socket"], 0, 0xFFFFFFFF, AF_UNIX)
        for kind in (SOCK_DGRAM, SOCK_RAW):  # Such a pair can send to any path.
            program += refuse_argument(numbers["socketpair"], 1, 0xF, kind)
    if version < HAS_TRUNCATE:
        program += refuse(numbers["truncate"], errno.EACCES) + refuse(numbers["openat2"], errno.ENOSYS)
        for name, flags in (("open", 1), ("openat", 2)):
            if name not in numbers:  # Arm64 has no `open`.
                continue
            for mode in (os.O_RDONLY, os.O_ACCMODE):
                program += refuse_argument(numbers[name], flags, os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC | mode)
    return [*program, (RETURN, 0, 0, ALLOW)]


def refuse(number: int, error: int) -> list[Instruction]:
    return [(LOAD, 0, 0, 0), (IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL_WITH | error)]


def refuse_argument(number: int, position: int, mask: int, value: int) -> list[Instruction]:
    return [
        (LOAD, 0, 0, 0),
        (IF_EQUAL, 0, 4, number),
        (LOAD, 0, 0, 16 + 8 * position),
        (AND, 0, 0, mask),
        (IF_EQUAL, 0, 1, value),
        (RETURN, 0, 0, FAIL_WITH | errno.EACCES),
    ]


def install_filter(program: list[Instruction]) -> None:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    call("prctl", 22, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)  # PR_SET_SECCOMP, a filter


if __name__ == "__main__":
    main()
