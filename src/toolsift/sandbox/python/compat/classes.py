"""Exception classes and properties, which Monty lacks, written in the terms of the prelude."""

import ast
import builtins

from toolsift.sandbox.python.compat.advice import at_line
from toolsift.sandbox.python.compat.parsing import call_of, statement_at

_ERRORS = {name for name, kind in vars(builtins).items() if isinstance(kind, type) and issubclass(kind, Exception)}
_IGNORED_BY_MONTY = ("__bool__", "__len__")


class Classes(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self.errors: set[str] = set()
        self.properties: set[str] = set()
        for node in sorted((node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)), key=lambda n: n.lineno):
            if len(node.bases) == 1 and ast.unparse(node.bases[0]) in _ERRORS | self.errors:
                if not all(isinstance(part, ast.Pass | ast.Expr) for part in node.body):
                    raise at_line(node.lineno, "An exception holds only its message here. Make this class `pass`.")
                self.errors.add(node.name)
            for method in (part for part in node.body if isinstance(part, ast.FunctionDef)):
                self._read_method(method)

    def _read_method(self, method: ast.FunctionDef) -> None:
        if method.name in _IGNORED_BY_MONTY:
            raise at_line(method.lineno, f"{method.name} has no effect here. Write a plain method, and call it.")
        match method.decorator_list:
            case [ast.Name(id=kind) | ast.Attribute(attr=kind)] if kind in ("property", "cached_property"):
                self.properties.add(method.name)
                method.name, method.decorator_list = f"_{kind}_{method.name}", []
            case [first, *_]:
                raise at_line(first.lineno, f"@{ast.unparse(first)} is not available. Use a plain method or function.")

    def _may_be_own_error(self, node: ast.expr | None) -> bool:
        """Any name but a built-in one may hold such a class."""
        names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} if node else set()
        return bool(self.errors and (names & self.errors or names - vars(builtins).keys()))

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if node.name in self.errors:
            return statement_at(f"{node.name} = _ErrorClass({node.name!r}, {ast.unparse(node.bases[0])})", node)
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        if isinstance(node.exc, ast.Name) and node.exc.id in self.errors:
            node.exc = ast.copy_location(ast.Call(node.exc, [], []), node)
        return self.generic_visit(node)

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if handlers := [handler for handler in node.handlers if self._may_be_own_error(handler.type)]:
            noting = statement_at("try: pass\nexcept Exception as _error: _latest_error[0] = _error; raise", node)
            assert isinstance(noting, ast.Try)
            noting.body, node.body = node.body, [noting]
            for handler in handlers:
                handler.type = handler.type and call_of("_catching", handler.type)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(func=ast.Name(id="isinstance") as check, args=[_, kinds]) if self._may_be_own_error(kinds):
                check.id = "_is_instance"
            case ast.Call(func=ast.Name(id="type") as function, args=[_]) if self.errors:
                function.id = "_type_of"
            case ast.Call(func=ast.Name(id="getattr" | "hasattr") as function) if self.properties:
                function.id = "_property" if function.id == "getattr" else "_has_property"
            case ast.Call(func=ast.Attribute(attr=name) as method) if name in self.properties:
                # Something else's method, such as `text.count`.
                node.func = ast.Constant(None)
                self.generic_visit(node)
                method.value, node.func = self.visit(method.value), method
                return node
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr == "__class__" and self.errors:
            return call_of("_type_of", node.value)
        if node.attr in self.properties and isinstance(node.ctx, ast.Load):
            return call_of("_property", node.value, ast.Constant(node.attr))
        return node
