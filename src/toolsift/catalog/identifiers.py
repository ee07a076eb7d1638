"""How servers and tools are spelt in scripts. There is one spelling, the same in Python and in Lua."""

import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterable

LUA_KEYWORDS = frozenset("do elseif end false function goto local nil repeat then true until".split())  # noqa: SIM905
_KEYWORDS = LUA_KEYWORDS.union(keyword.kwlist)
_GLOBALS = frozenset(
    """call load_result progress result array null json print
    asyncio base64 collections concurrent copy csv dataclasses datetime enum functools heapq html io itertools logging
    math operator os pathlib random re statistics string sys textwrap time typing urllib uuid
    all any bool dict error filter float format hash int len list map max min next pairs range select set sorted str
    sum table type utf8 zip""".split()  # noqa: SIM905
)
"""What scripts need for themselves. Adding a name would respell a server in users' workflows, so this is fixed."""


def server_identifiers(names: Iterable[str]) -> dict[str, str]:
    return _identifiers(list(names), _KEYWORDS | _GLOBALS)


def tool_identifiers(names: Iterable[str]) -> dict[str, str]:
    return _identifiers(list(names), _KEYWORDS)


def _identifiers(names: list[str], reserved: Collection[str]) -> dict[str, str]:
    """`get-sum` is `get_sum`, `time` is `time_` and `3d` is `_3d`. One that would clash has none."""
    spelt = {name: re.sub(r"^(?=[0-9])|[^A-Za-z0-9_]", "_", name) for name in names}
    spelt = {name: identifier + "_" * (identifier in reserved) for name, identifier in spelt.items()}
    wanted = Counter(spelt.values())
    return {name: identifier for name, identifier in spelt.items() if wanted[identifier] == 1 or identifier == name}
