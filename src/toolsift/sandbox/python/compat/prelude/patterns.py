# mypy: ignore-errors
# ruff: noqa: B034, F821, N801, N816
"""Regular expressions, by Monty's engine where it gives CPython's answer, and otherwise by CPython."""

import re as _re

_patterns = {}
_re__VERBOSE = 64
_re__X = 64
_UNICODE = 32


class _re__Pattern:
    """Monty's engine differs from CPython's in ASCII mode, at a closing newline and around empty matches."""

    def __init__(self, pattern, flags):
        self.pattern, self.flags, self.native = pattern, flags | _UNICODE, _re.compile(pattern, flags)
        self.given_flags = flags
        self.is_ascii = flags & _re.A or _re.search(r"\(\?[imsx]*a", pattern)
        self.has_end = _re.search(r"(?<!\\)\$", pattern) and not (
            flags & _re.M or _re.match(r"\(\?[a-z]*m\w*\)", pattern)
        )
        without_tests = _re.sub(r"\\[bB]|(?<!\\)\(\?<?[=!](?:\\.|[^()\\])*\)", "(?:)", pattern.replace("\\\\", "x"))
        self.may_be_empty = _re.match(without_tests, "", flags)
        self.may_prefer_empty = _re.search(r"[*?}]\?|\|", pattern)
        self.is_usual = not (self.is_ascii or self.has_end or self.may_be_empty)
        self.before_newline = None
        for name in ("search", "match", "fullmatch", "findall", "finditer", "split"):
            setattr(self, name, self.method(name))

    def __repr__(self):
        return repr(self.native)

    def native_for(self, string, repeats, shows_empty=True):
        """Monty's pattern that matches this string as CPython would, if there is one."""
        native = self.native
        if not isinstance(string, str):
            return native
        if self.is_ascii and not (string.isascii() and self.pattern.isascii()):
            return None
        if self.has_end and string[-1:] == "\n":
            # Looking ahead makes Monty backtrack, which it may give up on in a long text.
            if (len(string) > 500 and _can_wait()) or _re.search(r"\(\?[a-z-]*m", self.pattern):
                return None
            self.before_newline = self.before_newline or _re.compile(_anchored(self.pattern), self.given_flags)
            native = self.before_newline
        if not (repeats and self.may_be_empty):
            return native
        is_in_doubt = self.may_prefer_empty or (shows_empty and native.sub("", string) != string)
        return None if is_in_doubt and (_can_wait() or self.skips_a_match(native, string, shows_empty)) else native

    def skips_a_match(self, native, string, shows_empty):
        """Where a match ends, CPython also finds an empty one, and then a longer one. Finding that out is slow."""
        flags, source = _re.fullmatch(r"(?s)((?:\(\?[a-z]+\))*)(.*)", native.pattern).groups()
        source += "\n" if "x" in flags or self.flags & _re__X else ""  # It may end in a comment.
        for match in native.finditer(string):
            there = rf"{flags}(?s:.{{{match.end()}}})(?:{source})"
            found = _re.match(there, string, self.given_flags)
            if found and found.end() == match.end():
                longer = rf"{there}(?!(?s:.{{{len(string) - match.end()}}})\z)"
                if (shows_empty and match.group()) or _re.match(longer, string, self.given_flags):
                    return True
        return False

    def method(self, name):
        def match(string, *given, **named):
            if given or named or not (native := self.native_for(string, name in ("findall", "finditer", "split"))):
                return _library(name, _library("re.compile", self.pattern, self.given_flags), string, *given, **named)
            return iter(apply(native, string)) if name == "finditer" else apply(native, string)

        apply = eval(f"lambda pattern, string: pattern.{name}(string)")
        return match

    def subn(self, repl, string, count=0):
        replace = repl if not isinstance(repl, str) else self.native_for(string, True) and _template(repl)
        if not replace:
            return _library("re.subn", self.pattern, repl, string, count=count, flags=self.given_flags)
        parts, end = [], 0
        for match in list(self.finditer(string))[: count or None]:
            parts += [string[end : match.start()], replace(match) or ""]
            end = match.end()
        return "".join(parts) + string[end:], len(parts) // 2

    def sub(self, repl, string, count=0):
        is_simple = isinstance(repl, str) and not _re.search(r"\\(?![1-9](?!\d))", repl)
        if is_simple and (native := self.native_for(string, True, shows_empty=repl or count)):
            # Monty takes `\1_` for a group called `1_`.
            return native.sub(_re.sub(r"\\(\d)", r"\\g<\g<1>>", repl) if "\\" in repl else repl, string, count)
        return self.subn(repl, string, count)[0]


def _template(repl):
    """What makes the replacement for a match, or None if it has a rare escape."""
    escapes = {r"\n": "\n", r"\r": "\r", r"\t": "\t", "\\\\": "\\"}
    parts = []
    for number, name, text in _re.findall(r"(?s)\\([1-9]\d?)(?!\d)|\\g<(\w+)>|(\\.?|[^\\]+)", repl):
        if _re.fullmatch(r"\\\w?", text) and text not in escapes:
            return None
        group = number or name
        parts.append((int(group) if group.isdigit() else group, escapes.get(text, text)))
    return lambda match: "".join([text or match.group(group) or "" for group, text in parts])


def _anchored(pattern):
    """CPython's `$` also matches before a closing newline."""
    parts = _re.findall(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.", pattern)
    return "".join([r"(?=\n?\z)" if part == "$" else part for part in parts])


def _re__compile(pattern, flags=0):
    if not isinstance(pattern, _re__Pattern) and (pattern, flags) not in _patterns:
        _patterns[pattern, flags] = _re__Pattern(pattern, flags)
    return _patterns.get((pattern, flags), pattern)


def _re_function(name):
    def match(pattern, string, flags=0):
        rule = _patterns.get((pattern, flags)) or _re__compile(pattern, flags)
        return native(rule.native, string) if rule.is_usual and name != "finditer" else getattr(rule, name)(string)

    native = eval(f"lambda pattern, string: pattern.{name}(string)")
    return match


_re__search = _re_function("search")
_re__match = _re_function("match")
_re__fullmatch = _re_function("fullmatch")
_re__findall = _re_function("findall")
_re__finditer = _re_function("finditer")


def _re__split(pattern, string, maxsplit=0, flags=0):
    rule = _re__compile(pattern, flags)
    native = rule.native_for(string, True)
    return _re.split(native, string, maxsplit) if native else rule.split(string, maxsplit)


def _re__sub(pattern, repl, string, count=0, flags=0):
    return _re__compile(pattern, flags).sub(repl, string, count)


def _re__subn(pattern, repl, string, count=0, flags=0):
    return _re__compile(pattern, flags).subn(repl, string, count)
