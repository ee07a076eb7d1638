"""What a server's process is started with: its program and its environment."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from toolsift.config.address import Command
from toolsift.errors import UpstreamError
from toolsift.text import quoted, some

# The rest of toolsift's environment may hold secrets that are none of a server's business.
_INHERITED = frozenset(
    """HOME LOGNAME PATH SHELL TERM USER LANG LANGUAGE LC_ALL LC_CTYPE TZ TMPDIR
    DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR XDG_STATE_HOME
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES
    PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR""".split()  # noqa: SIM905
)


_POSIX_FOLDERS = (
    *("~/.local/bin", "~/.cargo/bin", "~/.bun/bin", "~/.deno/bin", "~/.volta/bin", "~/.docker/bin", "~/go/bin"),
    *("~/.nvm/versions/node/*/bin", "~/.local/share/fnm/aliases/default/bin", "~/.local/share/mise/shims"),
    *("~/.asdf/shims", "/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/local/bin", "/usr/bin", "/bin"),
)
_WINDOWS_FOLDERS = (
    *("~/.local/bin", "~/.cargo/bin", "~/.bun/bin", "~/scoop/shims", "%APPDATA%/npm", "%ProgramFiles%/nodejs"),
    "%ProgramFiles%/Docker/Docker/resources/bin",
)


def environment(command: Command) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
    own = {name.upper() if sys.platform == "win32" else name: value for name, value in command.env.items()}
    path = [*filter(None, os.environ.get("PATH", os.defpath).split(os.pathsep)), *usual_folders()]
    return {"PYTHONUTF8": "1", **inherited, "PATH": os.pathsep.join(dict.fromkeys(path)), **own}


def windows_arguments(program: str, args: Sequence[str]) -> list[str]:
    """Windows runs a .cmd file such as npx through cmd.exe, which would act on some characters in its arguments."""
    if not program.lower().endswith((".cmd", ".bat")):
        return list(args)
    for position, arg in enumerate(args, 1):
        # An argument with white space gets quotes, inside which only % and the quote itself are special.
        special = '%"\r\n' if " " in arg or "\t" in arg else '%"\r\n&|<>^'
        if found := [
            character for character in special if character in arg and (character != "%" or arg.count("%") > 1)
        ]:
            raise UpstreamError(
                f"argument {position} holds {quoted(found[0])}, which cmd.exe would act on when it runs {program}. "
                'Pass the value through "env", or run the server with node or python directly'
            )
    return list(args)


def usual_folders() -> list[str]:
    """Where installers put npx, uvx and docker. A desktop app's PATH has none of these."""
    patterns = _WINDOWS_FOLDERS if sys.platform == "win32" else _POSIX_FOLDERS
    found = [sorted(glob.glob(os.path.expandvars(os.path.expanduser(p))), key=_version_order) for p in patterns]  # noqa: PTH111, PTH207
    return [*(folders[-1] for folders in found if folders), str(Path(sys.executable).parent)]


def _version_order(path: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", path)))


def find_program(command: Command) -> str:
    if not command.cwd.is_dir():
        raise UpstreamError(f'its folder {command.cwd} does not exist. Create it, or correct "cwd"')
    has_folder = Path(command.program).name != command.program
    search_path = environment(command)["PATH"]
    program = str(command.cwd / command.program) if has_folder else command.program
    # Beside npx.cmd lies a shell script called npx, which Windows cannot run.
    extensions = os.environ.get("PATHEXT", ".exe;.cmd;.bat").split(";") if sys.platform == "win32" else []
    for candidate in (*(program + extension for extension in extensions), program):
        if found := shutil.which(candidate, path=search_path):
            return found

    missing = f"the command {quoted(command.program, 200)} was not found"
    if has_folder and os.path.isfile(command.cwd / command.program):  # noqa: PTH113
        raise UpstreamError(f"{command.program} is not executable. Run it through its interpreter, or chmod +x it")
    if " " in command.program and not command.args:
        raise UpstreamError(f'{missing}. Put only the program in "command", and the rest in "args"')
    places = str(command.cwd) if has_folder else some(list(dict.fromkeys(search_path.split(os.pathsep))), 20)
    raise UpstreamError(f'{missing}. Install it, or give its full path as "command". Looked in {places}')
