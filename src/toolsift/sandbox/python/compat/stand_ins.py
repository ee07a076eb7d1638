"""Finds definitions in the prelude. Sending all of it to each script would cost more than running most scripts."""

import ast
import builtins
import re
from pathlib import Path

_PRIVATE_NAME = re.compile(r"\b_[A-Za-z]\w*")


def _read() -> dict[str, str]:
    files = (Path(__file__).with_name(name) for name in ("prelude.py", "prelude_library.py"))
    tree = ast.parse(b"\n".join(file.read_bytes() for file in files))
    definitions = {}
    # The prelude shares its globals with the script, which may well set `id` or `type`.
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and hasattr(builtins, node.id):
            definitions[f"_real_{node.id}"] = f"_real_{node.id} = {node.id}"
            node.id = f"_real_{node.id}"
    for node in tree.body:
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
                | ast.Import(names=[ast.alias(asname=str(name))])
            ):
                definitions[name] = ast.unparse(node)
    return definitions


_DEFINITIONS = _read()
STAND_INS = {name[1:].replace("__", "."): name for name in _DEFINITIONS if "__" in name}
"""By what they stand in for, such as "asyncio.gather"."""


def prelude_for(code: str) -> str:
    needed: set[str] = set()
    unread = [code]
    while unread:
        found = (_DEFINITIONS.keys() & _PRIVATE_NAME.findall(unread.pop())) - needed
        needed |= found
        unread += [_DEFINITIONS[name] for name in found]
    return "\n".join(source for name, source in _DEFINITIONS.items() if name in needed)
