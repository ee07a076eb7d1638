"""What can be learnt from Lua code without running it. It reads tokens only, and leaves syntax errors to Lua."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

# Unclosed strings and comments match as well, which keeps the scan linear.
_TOKEN = re.compile(
    r"""(?:--)?\[(=*)\[.*?(?:\]\1\]|\Z) | --[^\n]*
    | "(?:\\z\s*|\\.|[^"\\\n])*+"? | '(?:\\z\s*|\\.|[^'\\\n])*+'?
    | \w+ | [=~<>]= | \.\.\.? | :: | \S""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_DEPTH_CHANGE = {"function": 1, "do": 1, "if": 1, "repeat": 1, "end": -1, "until": -1}
_MEMBER = (".", ":")
_NO_TAIL_CALLS = " local _no_tail_calls <close> = nil; "
"""`return server.tool()` would drop the caller's frame, and with it the line for an error."""


@dataclass(frozen=True)
class Token:
    text: str
    offset: int
    line: int
    depth: int
    """How many blocks are open before it."""


@dataclass(frozen=True)
class Definition:
    name: str
    parameters: list[str]
    line: int
    body: int
    """The offset after the parameters."""


class Source:
    """A script as tokens, with what can be read from them and the edits that it needs to run."""

    def __init__(self, code: str) -> None:
        # Lua skips a byte order mark and a `#!` line in files, but not in strings.
        self.code = re.sub(r"\A#!", "--", code.removeprefix("\ufeff"))
        tokens = list(_scan(self.code))
        self.comments = [token for token in tokens if token.text.startswith("--")]
        self._tokens = [token for token in tokens if not token.text.startswith("--")]

    def awaits(self) -> bool:
        return any(
            token.text.strip("\"'") == "await" and not self._is_await_keyword(at)
            for at, token in enumerate(self._tokens)
        )

    def definitions(self) -> dict[str, Definition]:
        """The top-level functions, local or global, written `function f()` or `f = function()`."""
        found = {}
        for at, token in enumerate(self._tokens):
            if token.text != "function" or token.depth:
                continue
            if self._text(at + 2) == "(":
                name, opening = self._text(at + 1), at + 2
            elif self._text(at - 1) == "=" and self._text(at - 3) not in (".", ",", "{"):
                name, opening = self._text(at - 2), at + 1
            else:
                continue
            closing = opening + 1
            while self._text(closing) not in ("(", ")", ""):
                closing += 1
            if name.isidentifier() and self._text(closing) == ")":
                parameters = [inner.text for inner in self._tokens[opening:closing] if inner.text.isidentifier()]
                found[name] = Definition(name, parameters, token.line, self._tokens[closing].offset + 1)
        return found

    def unknown_calls(self, servers: Mapping[str, Mapping[str, str]]) -> Iterator[tuple[int, str, str]]:
        """The line, server and function of calls that cannot work. A name that may be a variable is passed over."""
        uses = [
            (at, token)
            for at, token in enumerate(self._tokens)
            if token.text in servers and self._text(at - 1) not in _MEMBER
        ]
        unsure = {
            token.text
            for at, token in uses
            if self._text(at + 1) not in _MEMBER or self._text(at - 1) == "function" or self._text(at + 3) == "="
        }
        for at, token in uses:
            function = self._text(at + 2)
            if token.text not in unsure and function not in servers[token.text] and self._text(at + 3) in ("(", "{"):
                yield token.line, token.text, function

    def runnable(self, returning: Definition | None) -> str:
        """The code to run, with the same line numbers. For a workflow it returns that function."""
        edits = [(0, 0, _NO_TAIL_CALLS), *self._null_tests()]
        edits += [
            (token.offset, len("await"), "") for at, token in enumerate(self._tokens) if self._is_await_keyword(at)
        ]
        if returning:
            edits.append((returning.body, 0, _NO_TAIL_CALLS))
            last = next((token.offset for token in self._tokens if token.text == "return" and not token.depth), None)
            edits.append(
                (len(self.code), 0, f"\nreturn {returning.name}")
                if last is None
                else (last, 0, f"do return {returning.name} end ")
            )
        pieces, done = [], 0
        for offset, length, text in sorted(edits):
            pieces += [self.code[done:offset], text]
            done = offset + length
        return "".join([*pieces, self.code[done:]])

    def _null_tests(self) -> Iterator[tuple[int, int, str]]:
        """A null field reads as nil, so `x == null` has to hold for nil too, and `==` cannot be overloaded for it.

        It becomes `x | null == true`. `|` can be overloaded, and it is the next operator up in precedence.
        """
        for at, token in enumerate(self._tokens):
            if token.text in ("==", "~="):
                last = at + 3 if (self._text(at + 1), self._text(at + 2)) == ("json", ".") else at + 1
                if self._text(last) == "null":
                    yield token.offset, 2, "|"
                    yield self._tokens[last].offset + len("null"), 0, f" {token.text} true"
                elif self._text(at - 1) == "null":
                    first = at - 3 if (self._text(at - 3), self._text(at - 2)) == ("json", ".") else at - 1
                    if self._text(first - 1) not in _MEMBER:
                        yield self._tokens[first].offset, 0, f"true {token.text} "
                        yield token.offset, 2, "|"

    def _is_await_keyword(self, at: int) -> bool:
        """Lua would read `x = await server.tool()` as two statements, and leave `x` nil without a word."""
        return (
            self._text(at) == "await"
            and self._text(at - 1) not in _MEMBER
            and self._text(at + 1).isidentifier()
            and self._text(at + 2) in (*_MEMBER, "(")
            and self._tokens[at + 1].line == self._tokens[at].line
        )

    def _text(self, at: int) -> str:
        return self._tokens[at].text if 0 <= at < len(self._tokens) else ""


def _scan(code: str) -> Iterator[Token]:
    line, depth, previous = 1, 0, 0
    for match in _TOKEN.finditer(code):
        line += code.count("\n", previous, match.start())
        previous = match.start()
        yield Token(match[0], previous, line, depth)
        depth += _DEPTH_CHANGE.get(match[0], 0)
