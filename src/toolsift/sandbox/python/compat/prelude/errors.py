# mypy: ignore-errors
# ruff: noqa: F821, N816
"""Monty raises only its built-in errors, so any other travels as a BaseException that holds its number."""

_errors = []
_raised = set()
_blamed = {}
_GAPS = ("Internal error in monty", "not yet support", "backtrack", "not supported in this environment")
_SIGNATURE_GAPS = ("takes no", "takes exactly", "takes at most", "expected at most", "unexpected keyword", "timedelta")


class _Error:
    _base = Exception

    def __new__(cls, *given, **named):
        error = object.__new__(cls)
        error.args = given
        return error

    def __init__(self, *given):
        self.args = given

    def __str__(self):
        show = repr if self._base is KeyError or len(self.args) > 1 else str
        return show(self.args[0] if len(self.args) == 1 else self.args) if self.args else ""

    def __repr__(self):
        return f"{type(self).__name__}({', '.join([repr(each) for each in self.args])})"


def _error_class(name, base):
    return type(name, (_Error,), {"_ts_base": base})


_builtins__GeneratorExit = _error_class("GeneratorExit", BaseException)
_builtins__ConnectionError = _error_class("ConnectionError", OSError)
_builtins__StopAsyncIteration = StopIteration


def _error(kind, *given):
    is_native = len(given) == 1 and isinstance(given[0], str)
    return kind(*given) if is_native or issubclass(kind, _Error) else _error_class(kind.__name__, kind)(*given)


def _thrown(error):
    error = error() if isinstance(error, type) else error
    if isinstance(error, NotImplementedError):
        _raised.add(str(error))
    if not isinstance(error, _Error):
        return error
    _errors.append(error)
    return BaseException(f"{type(error).__name__}: {error} #{len(_errors) - 1}")


def _caught(error):
    number = str(error).rpartition(" #")[2] if type(error) is BaseException else ""
    return _errors[int(number)] if number.isdigit() else error


def _is_gap(error):
    """Whether CPython would not have raised it. Then no `except` may take it for the script's own."""
    text = str(error)
    if isinstance(error, (AttributeError, TypeError)) and "_ts_" in text:
        return True
    if isinstance(error, AttributeError) and text.count("'") == 4:
        _, kind, _, name, _ = text.split("'")
        return f" {name} " in _ATTRIBUTES.get(kind.rpartition(".")[2], "") or text.startswith("module")
    if isinstance(error, RuntimeError) and not text.startswith(_GAPS[0]):
        return isinstance(error, NotImplementedError) and text not in _raised
    signs = _GAPS + _SIGNATURE_GAPS if isinstance(error, TypeError) else _GAPS
    return bool([sign for sign in signs if sign in text])


def _handles(error, kinds):
    if _is_gap(error) or not (kinds is None or _builtins__isinstance(_caught(error), kinds)):
        return False
    _blamed.pop(str(error), None)
    return True


def _blame(error, line):
    """The first function that an error leaves knows best where it came from."""
    return _blamed.setdefault(str(error), line)


def _builtins__isinstance(value, kinds):
    """An object of ours has in `_base` the built-in class that it would inherit from."""
    if isinstance(value, kinds) or not hasattr(value, "_ts_base") or isinstance(value, type):
        return isinstance(value, kinds)
    return issubclass(value._base, kinds) or (issubclass(value._base, _Error) and issubclass(value._base._base, kinds))


def _sys__exit(status=None):
    raise SystemExit(str(status or ""))


_builtins__exit = _sys__exit
