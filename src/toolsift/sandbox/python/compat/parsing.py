"""From source to a tree and back, keeping the user's line numbers."""

import ast
import re
import textwrap

from toolsift.errors import ScriptError
from toolsift.sandbox.python.compat.advice import explain

_F_STRING = re.compile(r"""\b[fF](["'])(?:\{\{|\\.|\{(?:[^{}\n]|\{[^{}\n]*\})*+\}|(?!\1)[^{\\\n])++\1""")
_MASK = re.compile(r"\b_f_string_([0-9a-f]+)\b")

Function = ast.FunctionDef | ast.AsyncFunctionDef


def parse(code: str) -> ast.Module:
    lines = re.split(r"\r\n|\r|\n", code.removeprefix("\ufeff"))
    while True:
        source = "\n".join(lines)
        try:
            return ast.parse(textwrap.dedent(source) if source.lstrip("\n").startswith(" ") else source)
        except SyntaxError as error:
            # Python 3.11 rejects f"{row["id"]}", which Monty runs. Such a string goes through as a name.
            at = min(error.lineno or 1, len(lines)) - 1
            masked = _F_STRING.sub(lambda found: f"_f_string_{found[0].encode().hex()}", lines[at])
            if masked == lines[at]:
                raise explain(at + 1, f"SyntaxError: {error.msg}") from None
            lines[at] = masked
        except (ValueError, RecursionError, MemoryError):
            raise ScriptError("The script is nested too deeply, or is not plain text. Simplify it.") from None


def unparse(tree: ast.Module) -> tuple[str, dict[int, int]]:
    """The source, and for each of its lines that starts a statement, the user's line."""
    source = ast.unparse(ast.fix_missing_locations(tree))
    pairs = zip(_statements(ast.parse(source)), _statements(tree), strict=True)
    lines = {new.lineno: old.lineno for new, old in pairs}
    return _MASK.sub(lambda found: bytes.fromhex(found[1]).decode(), source), lines


def expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def call_of(function: str, *given: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function, ast.Load()), list(given), [])


def statement_at(source: str, place: ast.stmt) -> ast.stmt:
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


def _statements(node: ast.AST) -> list[ast.stmt]:
    blocks = (getattr(node, block, ()) for block in ("body", "handlers", "cases", "orelse", "finalbody"))
    inner = [statement for block in blocks for child in block for statement in _statements(child)]
    return [node, *inner] if isinstance(node, ast.stmt) else inner
