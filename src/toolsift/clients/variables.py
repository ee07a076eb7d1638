"""Each client's way of writing a variable, turned into ours. What is plain text to the client stays plain text."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from toolsift.errors import ConfigError
from toolsift.text import compact_json

_NAME = r"[A-Za-z_]\w{0,199}"
_BRACED = rf"\$\{{(?P<env>{_NAME})(?::-(?P<default>[^}}]{{0,2000}}))?\}}"
_ENV = rf"\$\{{env:(?P<env>{_NAME})\}}"
BUILT_IN = ("workspaceFolder", "workspaceFolderBasename", "userHome", "pathSeparator", "/")


@dataclass(frozen=True)
class Dialect:
    """How one client writes variables in its entries."""

    pattern: str = r"(?!)"
    """A group's name says what it found: env, default, secret, file, same (as ours) or foreign (to us)."""
    forward: str = ""
    """How to refer to the variable NAME."""
    unset_is_empty: bool = False
    keeps_unset_words: bool = False
    """Whether an unset variable stays as it is written, except in the values of variables and headers."""
    withheld: str = r"(?!)"
    """Variables that the client never sends to a remote server."""

    def translate(self, text: str, *, remote: bool = False, is_value: bool = False) -> str:
        pieces, done = [], 0
        for found in re.finditer(self.pattern, text):
            pieces += [literal(text[done : found.start()]), self._reference(found, remote, is_value)]
            done = found.end()
        return "".join([*pieces, literal(text[done:])])

    def _reference(self, found: re.Match[str], remote: bool, is_value: bool) -> str:
        parts = {kind.rstrip("_"): value for kind, value in found.groupdict().items() if value is not None}
        if name := parts.get("env"):
            if remote and re.fullmatch(self.withheld, name):
                raise ConfigError(f"it would send {name}, which the client withholds from remote servers")
            default = parts.get("default", "" if self.unset_is_empty else None)
            if self.keeps_unset_words and not is_value and "default" not in parts:
                default = None if "}" in found[0] else found[0]  # A default cannot hold a brace.
            return "${" + "env:" * (name in BUILT_IN) + name + ("" if default is None else f":-{default}") + "}"
        if name := parts.get("secret"):
            return secret(name)
        if path := parts.get("file"):
            return f"${{file:{path}}}"
        if "same" in parts:
            return found[0]
        raise ConfigError(f"only the client can fill in {found[0]}")


def literal(text: str) -> str:
    return text.replace("${", "${$}{")


def secret(name: str) -> str:
    return "${secret:" + re.sub(r"[^\w.-]|^(?=[^A-Za-z_])", "_", name, flags=re.ASCII) + "}"


def variables_in(entry: Mapping[str, Any]) -> dict[str, bool]:
    """The environment variables that an entry of ours refers to, and whether each has a default."""
    found = re.findall(r"\$\{(env:)?([A-Za-z_]\w*)(:-|\})", compact_json(entry))
    return {name: end == ":-" for prefix, name, end in found if prefix or name not in BUILT_IN}


def unresolved(entry: Mapping[str, Any]) -> list[str]:
    """What it refers to that has no value here, each with its fix."""
    from toolsift.config import secrets

    text = compact_json(entry)
    notes = [
        f"The variable {name} is not set here"
        + (", so it is empty." if optional else ". Set it where toolsift starts.")
        for name, optional in variables_in(entry).items()
        if name not in os.environ and not re.search(rf"{name}:-[^}}]", text)
    ]
    lacking = sorted(set(re.findall(r"\$\{secret:([\w.-]+)\}", text)) - set(secrets.places()))
    return notes + [f"It needs a secret. Run `toolsift secret set {name}`." for name in lacking]


def kept_as_text(entry: Mapping[str, Any]) -> list[str]:
    """The names in what looks like a reference in an entry of ours, but was plain text to its client."""
    return re.findall(r"\$\{\$\}\{([A-Za-z_][\w.:-]{0,80})\}", compact_json(entry))


LITERAL = Dialect()
BRACES = Dialect(_BRACED, "${NAME}")
CLAUDE_CODE = Dialect(
    _BRACED, "${NAME}", withheld=r"ANTHROPIC_\w*(KEY|TOKEN)|CLAUDE_CODE_\w*TOKEN|AWS_\w*(KEY|TOKEN)\w*"
)
CLINE = Dialect(_ENV, "${env:NAME}")
WINDSURF = Dialect(rf"{_ENV}|\$\{{file:(?P<file>[^}}]{{1,2000}})\}}", "${env:NAME}")
EDITOR = Dialect(
    rf"{_ENV}|\$\{{input:(?P<secret>[^}}]{{1,200}})\}}|\$\{{(?P<same>{'|'.join(BUILT_IN)})\}}"
    r"|\$\{(?P<foreign>[a-z]\w{0,40}(?::[^}]{0,200})?)\}",
    "${env:NAME}",
)
GEMINI = Dialect(
    rf"{_BRACED}|\$(?P<env_>{_NAME})" + (rf"|%(?P<env__>{_NAME})%" if sys.platform == "win32" else ""),
    "${NAME}",
    unset_is_empty=True,
    keeps_unset_words=True,
)
OPENCODE = Dialect(
    rf"\{{env:(?P<env>{_NAME})\}}|\{{file:(?P<file>[^}}]{{1,2000}})\}}", "{env:NAME}", unset_is_empty=True
)
CONTINUE = Dialect(r"\$\{\{ {0,9}(?:secrets|inputs)\.(?P<secret>[\w.-]{1,200}) {0,9}\}\}")
