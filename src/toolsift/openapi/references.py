"""Make one document of a spec and the files that it refers to, and follow references within it."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from toolsift import limits
from toolsift.catalog.schema import target_of
from toolsift.catalog.tool import Json, as_object
from toolsift.openapi.api import SpecError
from toolsift.openapi.document import TOO_DEEP, parse
from toolsift.openapi.urls import origin_of
from toolsift.text import quoted

_FILES = "x-toolsift-files"
_DATA = frozenset({"example", "examples", "default", "const", "enum"})
"""Keywords whose values are data, in which "$ref" means nothing."""
_NAMES = frozenset({"properties", "schemas", "definitions", "$defs", "parameters", "responses", "requestBodies"})
"""Keywords whose values have keys that are names, not keywords."""
_LONGEST_CHAIN = 32


@dataclass
class Spec:
    """A whole spec. Every reference that could be resolved points within `root`."""

    root: Json
    failures: dict[str, str] = field(default_factory=dict)
    """Why each reference to another file was left as it is."""

    @property
    def is_swagger(self) -> bool:
        return "swagger" in self.root

    def follow(self, node: object) -> Json:
        """The object that `node` is or refers to. What stands beside a reference wins."""
        found = as_object(node)
        for _ in range(_LONGEST_CHAIN):
            if not isinstance(reference := found.get("$ref"), str):
                return found
            if not isinstance(target := target_of(reference, self.root), dict):
                raise SpecError(self.why_unresolved(reference))
            found = target if len(found) == 1 else target | {k: v for k, v in found.items() if k != "$ref"}
        raise SpecError(f"the $ref {quoted(reference)} goes round in a circle")

    def why_unresolved(self, reference: str) -> str:
        return f"the $ref {quoted(reference, 200)} {self.failures.get(reference, 'points at nothing')}"


def is_spec(document: object) -> bool:
    return any(isinstance(as_object(document).get(key), str | int | float) for key in ("openapi", "swagger"))


def bundle(location: str, read: Callable[[str], bytes]) -> Spec:
    """`location` is a URL, which may be a `file:` one. `read` raises SpecError for a file that is not to be had."""
    return _Bundler(location, read).spec()


class _Bundler:
    """Reads each file that a spec refers to once, and points the references at its copy within the spec."""

    def __init__(self, location: str, read: Callable[[str], bytes]) -> None:
        self._location = urldefrag(location).url
        self._read = read
        self._bytes = 0
        self._documents: list[tuple[str, Any]] = []
        self._pointers = {self._location: ""}
        self._unreadable: dict[str, str] = {}

    def spec(self) -> Spec:
        root = parse(self._counted(self._read(self._location)))
        _check_version(root)
        spec = Spec(root)
        self._documents.append((self._location, root))
        for location, document in self._documents:
            for node in _references_in(document):
                if document is not root or not node["$ref"].startswith("#"):
                    node["$ref"] = self._local(node["$ref"], location, spec.failures)
        root[_FILES] = {str(number): document for number, (_, document) in enumerate(self._documents) if number}
        return spec

    def _local(self, reference: str, base: str, failures: dict[str, str]) -> str:
        try:
            location, fragment = urldefrag(urljoin(base, reference))
        except ValueError:
            return reference
        if location not in self._pointers and location not in self._unreadable:
            self._add(location)
        if location in self._unreadable:
            failures[reference] = self._unreadable[location]
            return reference
        return f"#{self._pointers[location]}{fragment}"

    def _add(self, location: str) -> None:
        if not _is_beside(location, self._location):
            self._unreadable[location] = "is outside the spec's own origin or folder, so it is not read"
            return
        if len(self._pointers) + len(self._unreadable) >= limits.SPEC_FILES:
            raise SpecError(f"it refers to more files than the limit of {limits.SPEC_FILES:,}")
        data = b""
        try:
            document = parse(data := self._read(location))
        except SpecError as error:
            self._unreadable[location] = f"cannot be read: {error}"
        else:
            self._pointers[location] = f"/{_FILES}/{len(self._documents)}"
            self._documents.append((location, document))
        self._counted(data)

    def _counted(self, data: bytes) -> bytes:
        self._bytes += len(data)
        if self._bytes > limits.SPEC_BYTES:
            raise SpecError(f"it is over the limit of {limits.SPEC_BYTES // 2**20} MiB")
        return data


def _check_version(root: object) -> None:
    if not is_spec(root):
        raise SpecError('it has no "openapi" or "swagger" version. Give the spec itself, not a page that shows it')
    version = str(as_object(root).get("swagger") or as_object(root).get("openapi"))
    if version.partition(".")[0] != ("2" if "swagger" in as_object(root) else "3"):
        raise SpecError(f"its version is {quoted(version)}. Convert it to Swagger 2.0 or OpenAPI 3")


def _is_beside(location: str, spec: str) -> bool:
    if not spec.startswith("file:"):
        return bool(origin_of(location)) and origin_of(location) == origin_of(spec)
    own, other = urlsplit(spec), urlsplit(location)
    folder = posixpath.dirname(unquote(own.path)).rstrip("/") + "/"
    return own[:2] == other[:2] and posixpath.normpath(unquote(other.path)).startswith(folder)


def _references_in(document: Any) -> Iterator[Json]:
    """Each object with a `$ref`, once. A property that is named "$ref" has a schema for its value, not text."""
    pending: list[tuple[Any, bool, int]] = [(document, False, 1)] if isinstance(document, dict | list) else []
    seen: set[int] = set()
    while pending:
        node, holds_names, depth = pending.pop()
        if depth > limits.NESTING:
            raise SpecError(TOO_DEEP)
        if id(node) in seen:
            continue
        seen.add(id(node))
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(value, str):
                if key == "$ref":
                    yield node
            elif isinstance(value, dict | list) and (holds_names or key not in _DATA):
                pending.append((value, not holds_names and key in _NAMES, depth + 1))
