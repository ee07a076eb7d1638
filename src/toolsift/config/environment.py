"""What a server gets of a window's environment. Nothing here reads this process's own."""

import glob
import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from toolsift import masking
from toolsift.text import matches_any

NOT_INHERITED = "TOOLSIFT_NOT_INHERITED"
"""Lists the secrets that a client passes to toolsift only for the servers that name them."""
_NETWORK = """HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS""".split()  # noqa: SIM905
# The rest of the environment may hold secrets that are none of a server's business.
_BASIC = frozenset(
    """HOME LOGNAME PATH SHELL TERM USER LANG LANGUAGE LC_ALL LC_CTYPE TZ TMPDIR
    DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR XDG_STATE_HOME
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES
    PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR""".split()  # noqa: SIM905
).union(_NETWORK)

_POSIX_FOLDERS = (
    *("~/.local/bin", "~/.cargo/bin", "~/.bun/bin", "~/.deno/bin", "~/.volta/bin", "~/.docker/bin", "~/go/bin"),
    *("~/.nvm/versions/node/*/bin", "~/.local/share/fnm/aliases/default/bin", "~/.local/share/mise/shims"),
    *("~/.asdf/shims", "/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/local/bin", "/usr/bin", "/bin"),
)
_WINDOWS_FOLDERS = (
    *("~/.local/bin", "~/.cargo/bin", "~/.bun/bin", "~/scoop/shims", "%APPDATA%/npm", "%PROGRAMFILES%/nodejs"),
    "%PROGRAMFILES%/Docker/Docker/resources/bin",
)


def spelt(name: str) -> str:
    """Windows ignores the case of a variable's name, and Python keeps it in capitals there."""
    return name.upper() if sys.platform == "win32" else name


def network_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name.upper() in _NETWORK}


def inherited(environment: Mapping[str, str], globs: Sequence[str], private: Collection[str]) -> dict[str, str]:
    """The basic variables, and those that fit `globs`. Only its exact name passes on one that is toolsift's own."""
    globs = list(map(spelt, globs))
    private = {*private, *map(spelt, environment.get(NOT_INHERITED, "").split())}
    asked = {
        name: value
        for name, value in environment.items()
        if name in globs or (matches_any(name, globs) and name not in private and not name.startswith("TOOLSIFT_"))
    }
    # PWD, SSH_AUTH_SOCK and MAX_TOKENS have names like a secret's, but masking a path or a number only garbles results.
    masking.remember_likely({name: v for name, v in asked.items() if not (v.isdigit() or os.path.exists(v))})  # noqa: PTH110
    return {name: value for name, value in environment.items() if name.upper() in _BASIC} | asked


def with_home(path: str, environment: Mapping[str, str]) -> str:
    """Expand a leading `~`. It stays text, since Path would turn ./server into server."""
    if not path.startswith("~"):
        return path
    if path[1:2] not in ("", "/", os.sep):
        return os.path.expanduser(path)  # noqa: PTH111 - another user's home is in no environment
    home = environment.get("USERPROFILE" if sys.platform == "win32" else "HOME")
    if home is None and sys.platform != "win32":
        import pwd

        with suppress(KeyError):  # A container's user may have no entry.
            home = pwd.getpwuid(os.getuid()).pw_dir
    return path if home is None else home.rstrip("/") + path[1:] or "/"


def usual_folders(environment: Mapping[str, str]) -> list[str]:
    """Where installers put npx, uvx and docker. A desktop app's PATH has none of these."""
    found = []
    for pattern in _WINDOWS_FOLDERS if sys.platform == "win32" else _POSIX_FOLDERS:
        filled = re.sub(r"%(\w+)%", lambda name: environment.get(name[1], name[0]), pattern)
        found += sorted(glob.glob(with_home(filled, environment)), key=_version_order)[-1:]  # noqa: PTH207
    return [*found, str(Path(sys.executable).parent)]


def _version_order(path: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", path)))
