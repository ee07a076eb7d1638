"""A tool's name for each operation. It depends on no other operation, unless the two would share it."""

import re
from collections import Counter
from collections.abc import Sequence

from toolsift.catalog.names import short_hash
from toolsift.openapi.urls import PLACEHOLDER

_LONGEST = 128


def names_for(operations: Sequence[tuple[str, str, str]]) -> list[str]:
    """For each (operationId, method, path).

    Where several want one name, none gets it, so that reordering the spec never points a name at another operation.
    Only a declared name wins over a made one.
    """
    options = [_options(*operation) for operation in operations]
    names = [""] * len(options)
    taken: set[str] = set()
    for rank in range(3):
        wanted = Counter(choices[rank] for choices, name in zip(options, names, strict=True) if not name)
        for index, choices in enumerate(options):
            if not names[index] and choices[rank] and wanted[choices[rank]] == 1 and choices[rank] not in taken:
                names[index] = choices[rank]
                taken.add(choices[rank])
    return names


def _options(operation_id: str, method: str, path: str) -> tuple[str, str, str]:
    declared = re.sub(r"[^\w./-]+", "_", operation_id.strip())[:_LONGEST]
    route = PLACEHOLDER.sub(r" by \1 ", path)
    words = re.findall(r"[^\W_]+", f"{declared} {method.lower()} {route}")
    made = "_".join(words)[:_LONGEST]
    return declared if declared.strip("_") else "", made, f"{made[: _LONGEST - 9]}_{short_hash((method, path))}"
