"""Python 3.11 cannot parse f"{row["id"]}", which models write and Monty runs. Delete this with support for 3.11."""

import ast
import sys
from collections.abc import Iterator


def parse_as_new(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError:
        if sys.version_info >= (3, 12) or not (spans := list(_fields_with_quotes(source))):
            raise
    # Each field is parsed apart, while a name holds its place.
    fields = {f"_field_{start}_": source[start:end] for start, end in spans}
    for start, end in reversed(spans):
        source = f"{source[:start]}_field_{start}_{source[end:]}"
    tree = ast.parse(source)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.FormattedValue) and (field := fields.get(getattr(node.value, "id", ""))):
            (statement,) = ast.increment_lineno(parse_as_new(f"({field})"), node.lineno - 1).body
            assert isinstance(statement, ast.Expr)
            node.value = statement.value
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "_field_" in node.value:
            for name, field in fields.items():  # f"{x=}" shows its source.
                node.value = node.value.replace(name, field)
    return tree


def _fields_with_quotes(source: str) -> Iterator[tuple[int, int]]:
    import pytokens

    start, strings, brackets = 0, 0, 0
    try:
        for token in pytokens.tokenize(source):
            kind, text = token.type.name, token.to_byte_slice(source)
            strings += (kind == "fstring_start") - (kind == "fstring_end")
            if strings != 1 or kind.startswith("fstring"):
                continue
            if start and brackets == 1 and text in ("!", ":", "=", "}"):
                if {"'", '"'} & set(source[start : token.start_index]):
                    yield start, token.start_index
                start = 0
            elif not brackets:
                start = token.end_index
            brackets += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
    except (pytokens.TokenizeError, AssertionError, IndexError):
        return  # Python's own error says more.
