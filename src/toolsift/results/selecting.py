"""Select from a result by JSONPath. A query can take for ever, so it runs in a process that can be killed.

Run as a script, this file is that process. It imports nothing of toolsift's, to start quickly.
"""

import json
import sys
from contextlib import suppress

REFUSED = 2
"""The exit code when stderr has a message for the caller."""


def _select(path: str, seconds: int, most_bytes: int) -> None:
    try:
        import jsonpath_rfc9535
    except ModuleNotFoundError:
        _refuse("A path needs the package jsonpath-rfc9535, which is not installed here. Use grep or offset.")

    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (seconds + 1, seconds + 1))  # in case the gateway is killed meanwhile
        resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))
    try:
        nodes, size = jsonpath_rfc9535.finditer(path, json.loads(sys.stdin.buffer.read())), 0
        for number, node in enumerate(nodes):
            line = json.dumps(node.value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
            if (size := size + len(line)) > most_bytes:
                raise MemoryError
            sys.stdout.buffer.write(b"\n" * bool(number) + line)
    except jsonpath_rfc9535.JSONPathError as error:
        _refuse(f"The path is not valid JSONPath: {error}. Write it like $.items[0].name or $.items[?@.price > 5].")
    except (MemoryError, RecursionError):
        _refuse("That path selects too much. Narrow it.")


def _refuse(message: str) -> None:
    sys.stderr.buffer.write(message.encode(errors="replace"))
    sys.exit(REFUSED)


if __name__ == "__main__":
    _select(json.loads(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
