# mypy: ignore-errors
# ruff: noqa: F821
"""Deleted names, properties, and built-in methods that are used as values."""


def _defined(value, name):
    if value is _END:
        raise NameError(f"name '{name}' is not defined")
    return value


class _Member:
    """A method with one of the built-in decorators."""

    def __init__(self, kind, function, get_class):
        self.kind, self.function, self.get_class = kind, function, get_class

    def __call__(self, *given, **named):
        if "property" in self.kind:
            raise NotImplementedError("A property cannot be called at once. Assign its value first.")
        return self.function(*([self.get_class()] if self.kind == "classmethod" else []), *given, **named)


def _builtins__getattr(owner, name, *default):
    if not hasattr(owner, name) and f" {name} " in _ATTRIBUTES.get(type(owner).__name__, ""):
        # In Monty a built-in method, such as `d.get`, can only be called on the spot.
        return eval(f"lambda owner: lambda *given, **named: owner.{name}(*given, **named)")(owner)
    if isinstance(owner, type) and f" {name} " in _ATTRIBUTES.get(owner.__name__, "") and not hasattr(owner, name):
        return eval(f"lambda owner, *given, **named: owner.{name}(*given, **named)")
    value = getattr(owner, name, *default)
    if not isinstance(value, _Member) or "property" not in value.kind:
        return value
    found = value.function(owner)
    if value.kind == "cached_property":
        setattr(owner, name, found)
    return found


def _builtins__hasattr(owner, name):
    return _builtins__getattr(owner, name, _END) is not _END


def _writable(owner, name):
    if isinstance(member := getattr(owner, name, None), _Member) and member.kind == "property":
        raise AttributeError(f"property '{name}' of '{type(owner).__name__}' object has no setter")
    return owner
