"""The variables and secrets that an entry of ours refers to."""

import os
import re

from toolsift.clients.translate import Entry
from toolsift.clients.variables import BUILT_IN
from toolsift.config import secrets
from toolsift.text import compact_json


def variables_in(entry: Entry) -> dict[str, bool]:
    """The environment variables that an entry of ours refers to, and whether each has a default."""
    found = re.findall(r"\$\{(env:)?([A-Za-z_]\w*)(:-|\})", compact_json(entry))
    return {name: end == ":-" for prefix, name, end in found if prefix or name not in BUILT_IN}


def unresolved(entry: Entry) -> list[str]:
    """What it refers to that has no value here, each with its fix."""
    text = compact_json(entry)
    unset = [name for name in variables_in(entry) if name not in os.environ and not re.search(rf"{name}:-[^}}]", text)]
    lacking = sorted(set(re.findall(r"\$\{secret:([\w.-]+)\}", text)) - set(secrets.places()))
    notes = [f"The variable {name} is not set here. Set it where toolsift starts." for name in unset]
    return notes + [f"It needs a secret. Run `toolsift secret set {name}`." for name in lacking]
