"""Query a result by JSONPath or by a regular expression. Either can take for ever, or all the memory there is.

So they run in a process that can be killed. Run as a script, this file is that process. It imports nothing of
toolsift's, to start quickly.
"""

import io
import json
import sys
from contextlib import suppress
from itertools import islice

REFUSED = 2
"""The exit code when stderr has a message for the caller."""
Span = tuple[int, int]


def matches(source: str, text: str, offset: int, most: int) -> tuple[list[Span], int]:
    """Up to `most` matches from the offset on, and how many there are in the whole text, up to `most`."""
    import regex

    # With WORD, $ also matches before a CRLF.
    pattern = regex.compile(source, regex.IGNORECASE | regex.MULTILINE | regex.WORD)
    spans = [match.span() for match in islice(pattern.finditer(text, offset, concurrent=True), most)]
    everywhere = islice(pattern.finditer(text, concurrent=True), most) if offset else spans
    return spans, sum(1 for _ in everywhere)


def _select(data: bytes, path: str, most_bytes: int) -> None:
    """The input has a line of JSON for each reading of the result. The first in which anything is found counts."""
    try:
        import jsonpath_rfc9535
    except ModuleNotFoundError:
        _refuse("A path needs the package jsonpath-rfc9535, which is not installed here. Use grep or offset.")

    size = 0
    try:
        for reading in io.BytesIO(data):
            for node in jsonpath_rfc9535.finditer(path, json.loads(reading)):
                line = json.dumps(node.value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
                sys.stdout.buffer.write(b"\n" * bool(size) + line)
                if (size := size + len(line)) > most_bytes:
                    raise MemoryError
            if size:
                return
    except jsonpath_rfc9535.JSONPathError as error:
        _refuse(f"The path is not valid JSONPath: {error}. Write it like $.items[0].name or $.items[?@.price > 5].")
    except (MemoryError, RecursionError):
        _refuse("That path selects too much. Narrow it.")


def _grep(data: bytes, source: str, offset: int, most: int) -> None:
    try:
        found = matches(source, data.decode(errors="surrogatepass"), offset, most)
    except (MemoryError, RecursionError):
        _refuse("That pattern needs too much memory. Use plain words, or fewer repeats.")
    sys.stdout.write(json.dumps(found))


def _refuse(message: str) -> None:
    sys.stderr.buffer.write(message.encode(errors="replace"))
    sys.exit(REFUSED)


def _main(seconds: int, memory_bytes: int, kind: str, *query: object) -> None:
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds + 1, seconds + 1))  # in case the gateway is killed meanwhile
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    (_select if kind == "path" else _grep)(sys.stdin.buffer.read(), *query)  # type: ignore[arg-type]


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
