"""What the names in a script stand for, as far as its source tells."""

import ast

from toolsift.sandbox.host import Host
from toolsift.sandbox.python.compat.advice import MODULES, at_line
from toolsift.sandbox.python.compat.parsing import FunctionNode, bound_names
from toolsift.sandbox.python.compat.stand_ins import METHODS, stand_in


class Names:
    """Read once, before anything is rewritten. Scopes are not told apart."""

    def __init__(self, tree: ast.Module, host: Host) -> None:
        self._host, self.servers = host, host.servers
        self.nodes = nodes = list(ast.walk(tree))
        self.bound = bound_names(nodes)
        self.imports = {module: module for module in MODULES - self.bound} | _imports(nodes)
        """The full name behind each imported one."""
        self.functions = {node.name: node for node in nodes if isinstance(node, FunctionNode)}
        self.classes = {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}
        self.callees = {node.func for node in nodes if isinstance(node, ast.Call)}

    def full(self, node: ast.expr) -> str:
        """The name of something imported, such as "asyncio.gather", or else ""."""
        if isinstance(node, ast.Attribute) and (owner := self.full(node.value)):
            return f"{owner}.{node.attr}"
        return self.imports.get(node.id, "") if isinstance(node, ast.Name) and node.id not in self.bound else ""

    def is_own(self, callee: ast.expr) -> bool:
        """Whether the script may have defined it."""
        return getattr(callee, "id", "") in self.bound or getattr(callee, "attr", "") in self.functions

    def is_tool(self, node: ast.expr) -> bool:
        """Refuses a tool that its server lacks. Scripts reuse a server's name, as in `notes = await notes.list()`."""
        match node:
            case ast.Attribute(value=ast.Name(id=server), attr=function, ctx=ast.Load()) if server in self.servers:
                if function in self.servers[server]:
                    return not (server in self.bound and function in METHODS)
                if server not in self.bound and not stand_in(self.full(node)):
                    raise at_line(node.lineno, self._host.unknown_tool(server, function))
        return getattr(node, "id", "") in {"call", "load_result"} - self.bound


def _imports(nodes: list[ast.AST]) -> dict[str, str]:
    imports: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            imports |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                imports[alias.asname or package] = alias.name if alias.asname else package
    return imports | ({"datetime": "datetime.datetime"} if imports.get("*") == "datetime.*" else {})
