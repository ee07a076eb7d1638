"""What a server's process is started with: its program and its environment."""

import os
import shutil
import sys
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


def environment(command: Command) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
    own = {name.upper() if sys.platform == "win32" else name: value for name, value in command.env.items()}
    return {"PATH": os.defpath, "PYTHONUTF8": "1", **inherited, **own}


def find_program(command: Command) -> str:
    if not command.cwd.is_dir():
        raise UpstreamError(f'its folder {command.cwd} does not exist. Create it, or correct "cwd"')
    has_folder = Path(command.program).name != command.program
    search_path = environment(command)["PATH"]
    if found := shutil.which(command.cwd / command.program if has_folder else command.program, path=search_path):
        return str(found)

    missing = f"the command {quoted(command.program, 200)} was not found"
    if has_folder and os.path.isfile(command.cwd / command.program):  # noqa: PTH113
        raise UpstreamError(f"{command.program} is not executable. Run it through its interpreter, or chmod +x it")
    if " " in command.program and not command.args:
        raise UpstreamError(f'{missing}. Put only the program in "command", and the rest in "args"')
    places = str(command.cwd) if has_folder else some(list(dict.fromkeys(search_path.split(os.pathsep))), 20)
    raise UpstreamError(f'{missing}. Install it, or give its full path as "command". Looked in {places}')
