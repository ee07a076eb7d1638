"""Exception classes, `super()` and the usual method decorators, which Monty lacks, in the terms of the prelude."""

import ast
import builtins
import re

from toolsift.sandbox.python.compat.advice import at_line
from toolsift.sandbox.python.compat.names import Names
from toolsift.sandbox.python.compat.parsing import FunctionNode, block, expression

ERRORS = {name for name, kind in vars(builtins).items() if isinstance(kind, type) and issubclass(kind, BaseException)}
_IGNORED_BY_MONTY = re.compile(r"__(bool|len|setattr|getattribute|format|get|set|del|delitem|i(add|sub|mul|or|and))__")
_DECORATORS = ("property", "cached_property", "staticmethod", "classmethod")


class Classes(ast.NodeTransformer):
    """Rewrites class definitions, and notes which attribute names are those of properties."""

    def __init__(self, names: Names) -> None:
        self.full_name, self.defined = names.full, names.classes
        self.inherited = {ast.unparse(base) for node in self.defined.values() for base in node.bases}
        self.properties: set[str] = set()

    def visit_ClassDef(self, node: ast.ClassDef) -> list[ast.stmt]:
        self.generic_visit(node)
        base = ast.unparse(node.bases[0]) if node.bases else "object"
        kind = self.full_name(node.bases[0]) if node.bases else ""
        fields = [part for part in node.body if isinstance(part, ast.AnnAssign)]
        if kind == "typing.TypedDict":
            return block(f"{node.name} = $typing__TypedDict", node)
        if kind == "typing.NamedTuple" and not any(isinstance(part, FunctionNode) for part in node.body):
            names = [ast.unparse(field.target) for field in fields]
            defaults = ast.List([field.value for field in fields if field.value], ast.Load())
            return block(f"{node.name} = $collections.namedtuple({node.name!r}, {names}, defaults=D)", node, D=defaults)
        if base in ERRORS - self.defined.keys() and len(node.bases) == 1:
            node.body += block(f"$base = {base}", node)
            node.bases, base = [expression("$Error", node)], "$Error"
        elif len(node.bases) > 1 or base not in (*self.defined, "object"):
            raise at_line(node.lineno, f"A class cannot inherit from {base} here. Use a dict or dataclass instead.")
        elif node.decorator_list and base != "object" and self.defined[base].decorator_list:
            raise at_line(node.lineno, "A dataclass does not inherit fields here. Repeat them, without the base class.")
        node.body = [each for part in node.body for each in self._member(part, node, base)]
        return [node]

    def _member(self, node: ast.stmt, owner: ast.ClassDef, base: str) -> list[ast.stmt]:
        if not isinstance(node, FunctionNode):
            return [node]
        if _IGNORED_BY_MONTY.fullmatch(node.name):
            raise at_line(node.lineno, f"{node.name} has no effect here. Write a plain method, and call it.")
        for call in (part for part in ast.walk(node) if isinstance(part, ast.Call)):
            match call.func:
                case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr=name) if node.args.args:
                    call.func = expression(f"{base}.{name}" if base != "object" else "lambda self: None", call)
                    call.args.insert(0, expression(node.args.args[0].arg, call))
        match node.decorator_list:
            case []:
                return [node]
            case [ast.Name(id=kind) | ast.Attribute(attr=kind)] if kind in _DECORATORS:
                if kind != "classmethod" or owner.name not in self.inherited:
                    self.properties |= {node.name} if "property" in kind else set()
                    node.decorator_list = []
                    return [node, *block(f"{node.name} = $Member({kind!r}, {node.name}, lambda: {owner.name})", node)]
        decorator = ast.unparse(node.decorator_list[0])
        raise at_line(node.lineno, f"@{decorator} is not available here. Use a plain method or function.")
