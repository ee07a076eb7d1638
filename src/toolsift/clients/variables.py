"""Each client's way of writing a variable, turned into ours. What is plain text to the client stays plain text."""

import re
import sys
from dataclasses import dataclass

from toolsift.errors import ConfigError

_NAME = r"[A-Za-z_]\w{0,199}"
_BRACED = rf"\$\{{(?P<env>{_NAME})(?::-(?P<default>[^}}]{{0,2000}}))?\}}"
_ENV = rf"\$\{{env:(?P<env>{_NAME})\}}"
BUILT_IN = ("workspaceFolder", "workspaceFolderBasename", "userHome", "pathSeparator", "/")


@dataclass(frozen=True)
class Dialect:
    pattern: str = r"(?!)"
    """A group's name says what it found: env, default, secret, file, same (as ours) or foreign (to us)."""
    forward: str = ""
    """How to refer to the variable NAME."""
    unset_is_empty: bool = False
    withheld: str = r"(?!)"
    """Variables that the client never sends to a remote server."""

    def translate(self, text: str, *, remote: bool = False) -> str:
        pieces, done = [], 0
        for found in re.finditer(self.pattern, text):
            pieces += [literal(text[done : found.start()]), self._reference(found, remote)]
            done = found.end()
        return "".join([*pieces, literal(text[done:])])

    def _reference(self, found: re.Match[str], remote: bool) -> str:
        parts = {kind.rstrip("_"): value for kind, value in found.groupdict().items() if value is not None}
        if name := parts.get("env"):
            if remote and re.fullmatch(self.withheld, name):
                raise ConfigError(f"it would send {name}, which the client withholds from remote servers")
            default = parts.get("default", "" if self.unset_is_empty else None)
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
)
OPENCODE = Dialect(
    rf"\{{env:(?P<env>{_NAME})\}}|\{{file:(?P<file>[^}}]{{1,2000}})\}}", "{env:NAME}", unset_is_empty=True
)
CONTINUE = Dialect(r"\$\{\{ {0,9}(?:secrets|inputs)\.(?P<secret>[\w.-]{1,200}) {0,9}\}\}")
