"""Keep the daemon on the code that it started with, when an upgrade replaces the files under it.

Much is imported only by the first search or call, and a module of the next release would not fit those in memory.
Importing it all at the start would cost about 20 MiB, so only its text is kept.
"""

import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType


def keep_own_code() -> None:
    sys.meta_path.insert(0, _Finder(Path(__file__).parent.parent))


class _Finder:
    """It has the modules that were not imported yet, and steps in only for one whose file has changed since."""

    def __init__(self, package: Path) -> None:
        self._kept: dict[str, tuple[Path, bytes]] = {}
        for path in package.rglob("*.py"):
            name = ".".join((package.name, *path.parts[len(package.parts) : -1], path.stem)).removesuffix(".__init__")
            if name not in sys.modules:
                with suppress(OSError):
                    self._kept[name] = path, path.read_bytes()

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self._kept:
            return None
        path, source = self._kept[name]
        with suppress(OSError):
            if path.read_bytes() == source:
                return None
        return spec_from_file_location(name, path, loader=_Loader(name, str(path), source))


class _Loader(SourceFileLoader):
    """It neither reads nor writes cached bytecode, which belongs to the file that is there now."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)
