"""The values of `${secret:NAME}`: in the system's keyring, or in an owner-only file where there is none.

The file always has the names, since a keyring cannot be listed. It changes whenever a secret does, which is how running
gateways notice.
"""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from toolsift import limits
from toolsift.config import paths
from toolsift.config.files import locked, read_text, write_atomically
from toolsift.errors import ConfigError
from toolsift.text import did_you_mean, quoted

NAME = r"[A-Za-z_][\w.-]*"
_LONGEST = 64_000
_CHOOSING_A_KEYRING = ("PYTHON_KEYRING_BACKEND", "DBUS_SESSION_BUS_ADDRESS")
_READ_KEYRING = """
import json, sys
try:
    import keyring
    answer = {"value": keyring.get_password(*sys.argv[1:])}
except Exception as error:
    answer = {"error": type(error).__name__}
print("\\n" + json.dumps(answer))
"""

_from_keyring: dict[tuple[str | None, ...], tuple[object, str | None]] = {}


def file() -> Path:
    return paths.state_folder() / "secrets.json"


def places() -> dict[str, str]:
    """Where each secret is kept: "keyring" or "file"."""
    return {name: "file" if "value" in entry else "keyring" for name, entry in sorted(_read().items())}


def get(name: str, environment: Mapping[str, str]) -> str | None:
    """`environment` says which keyring there is, and how to reach it."""
    if (entry := _read().get(name)) is None:
        return None
    if "value" in entry:
        return str(entry["value"])
    # Each look may ask the user to unlock the keyring, so a value that was found is kept until it is set again.
    key = name, _service(), *(environment.get(variable) for variable in _CHOOSING_A_KEYRING)
    if (known := _from_keyring.get(key)) is None or known[0] != entry.get("setAt") or known[1] is None:
        known = _from_keyring[key] = entry.get("setAt"), _read_keyring(name, environment)
    return known[1]


def not_set(name: str) -> str:
    return f"the secret {name} is not set. Set it with `toolsift secret set {name}`."


def put(name: str, value: str) -> str:
    """Returns where it went."""
    if not re.fullmatch(NAME, name, re.ASCII):
        raise ConfigError(f"{quoted(name)} cannot name a secret. Use letters, digits, _, . and -, as in GITHUB_TOKEN.")
    if not 0 < len(value) <= _LONGEST or "\0" in value:
        raise ConfigError(f"A secret needs 1 to {_LONGEST:,} characters, and no NUL. Nothing was saved.")
    with _editing() as entries:
        entries[name] = {"setAt": time.time()} | ({} if _to_keyring(name, value) else {"value": value})
    return "file" if "value" in entries[name] else "keyring"


def remove(name: str) -> None:
    with _editing() as entries:
        if name not in entries:
            hint = did_you_mean(name, entries) or " `toolsift secret list` shows them."
            raise ConfigError(f"There is no secret {quoted(name)}.{hint}")
        if "value" not in entries.pop(name):
            import keyring

            try:
                if keyring.get_password(_service(), name) is not None:
                    keyring.delete_password(_service(), name)
            except Exception as error:  # Each backend has errors of its own.
                raise ConfigError(f"The keyring did not remove {name} ({type(error).__name__}). Unlock it.") from None


def _service() -> str:
    """Each TOOLSIFT_HOME has secrets of its own."""
    return f"toolsift {paths.home()}" if paths.home() else "toolsift"


def _read_keyring(name: str, environment: Mapping[str, str]) -> str | None:
    """In a process of its own, since the library finds the keyring by variables, which are the window's."""
    try:
        command = [sys.executable, "-P", "-c", _READ_KEYRING, _service(), name]
        # Without a limit, a prompt that nobody answers would keep the daemon long after its window has gone.
        output = subprocess.check_output(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=limits.KEYRING_SECONDS,
        )
        answer = json.loads(output.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        answer = {"error": type(error).__name__}
    if "error" in answer:
        raise ConfigError(
            f"the secret {name} is in the keyring, which cannot be read here ({answer['error']}). Unlock it, or "
            f"run `toolsift secret set {name}` where toolsift runs."
        )
    return None if answer["value"] is None else str(answer["value"])


def _to_keyring(name: str, value: str) -> bool:
    import keyring

    with suppress(Exception):  # There is none, or it refuses the value.
        keyring.set_password(_service(), name, value)
        return keyring.get_password(_service(), name) == value  # The null backend takes anything and keeps nothing.
    return False


def _read() -> dict[str, dict[str, Any]]:
    try:
        entries = json.loads(read_text(file()))["secrets"] if file().exists() else {}
        return {name: dict(entry) for name, entry in entries.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ConfigError(f"{file()} is damaged. Move it aside, and set the secrets again.") from None


@contextmanager
def _editing() -> Iterator[dict[str, dict[str, Any]]]:
    with locked(file()):
        yield (entries := _read())
        write_atomically(file(), json.dumps({"secrets": entries}, indent=2).encode(), private=True)
