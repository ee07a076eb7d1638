"""A plain Python function as a tool: a definition from its signature, and arguments of the types that it declares."""

import inspect
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from toolsift.catalog.results import text_result
from toolsift.catalog.tool import Json
from toolsift.errors import RequestError
from toolsift.text import clip, compact_json, one_line, some

_HAS_NO_SCHEMA = (NameError, AttributeError, TypeError, PydanticUserError)


class _PlainSchemas(GenerateJsonSchema):
    """Without titles that repeat the names, and without warnings about defaults that JSON cannot show."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012 - as pydantic declares it

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class FunctionTool:
    """One function, sync or async. A parameter that JSON cannot express raises `TypeError`, unless `lenient`."""

    def __init__(self, function: Callable[..., object], *, lenient: bool = False) -> None:
        inner, bound = _unwrapped(function)
        # A partial stands for the function in it, unless it was given a name and a docstring of its own.
        known_as = function if hasattr(function, "__name__") else inner
        self.name: str = getattr(known_as, "__name__", type(known_as).__name__)
        if self.name == "<lambda>":
            raise TypeError("A lambda has no name or docstring for a model to go by. Write the function with def.")
        self._function = function
        code = inspect.unwrap(inner)
        self._globals = getattr(code if inspect.isroutine(code) else code.__call__, "__globals__", {})
        signature = inspect.signature(function)
        kinds = {parameter.kind for parameter in signature.parameters.values()}
        # What `partial` has bound is often a key or a client, which a model must neither see nor replace.
        self._bound = bound
        named = [p for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        # The fields have names of their own, since a parameter may be called `schema` or `_id`, and a field may not.
        self._parameters = {f"parameter {at}": p for at, p in enumerate(named) if p.name not in bound}
        fields: Json = {field: self._field(parameter, lenient) for field, parameter in self._parameters.items()}
        config = ConfigDict(extra="allow" if Parameter.VAR_KEYWORD in kinds else "forbid")
        self._model: type[BaseModel] = create_model(self.name, __config__=config, **fields)

        inputs = self._model.model_json_schema(schema_generator=_PlainSchemas)
        del inputs["title"]
        description = inspect.getdoc(known_as if "__doc__" in getattr(known_as, "__dict__", ()) else inner) or ""
        self.definition: Json = {"name": self.name, "description": description, "inputSchema": inputs}
        returned = self._schema_of_value(signature.return_annotation)
        self._wraps_value = bool(returned) and returned.get("type") != "object"
        if returned:
            self.definition["outputSchema"] = _under_result(returned) if self._wraps_value else returned

    def with_arguments(self, arguments: Json) -> Callable[[], object]:
        """The call, ready to be made. Raises `RequestError` if the arguments do not fit the declared types."""
        try:
            checked = self._model.model_validate_json(compact_json(arguments))
        except ValidationError as failure:
            problems = [f"{'.'.join(map(str, e['loc']))}: {one_line(e['msg'], 200)}" for e in failure.errors()]
            # A validator's own message may quote the value.
            kinds = [f"{'.'.join(map(str, e['loc']))}: {e['type']}" for e in failure.errors()]
            message, summary = (
                f"Invalid arguments, so nothing was run: {some(each, 5)}." for each in (problems, kinds)
            )
            raise RequestError(message, summary=summary) from None
        except Exception as error:  # A validator of the function's own may raise anything.
            said = "Checking the arguments raised {}, so nothing was run.".format
            raise RequestError(said(repr(error)), summary=said(type(error).__name__)) from error
        by_place = []
        by_name = {name: value for name, value in (checked.model_extra or {}).items() if name not in self._bound}
        for field, parameter in self._parameters.items():
            # A default is passed as the very object that it is, which may be a sentinel, and not as pydantic's copy.
            has_own_default = field not in checked.model_fields_set and not isinstance(parameter.default, FieldInfo)
            use_default = has_own_default and parameter.default is not Parameter.empty
            value = parameter.default if use_default else getattr(checked, field)
            if parameter.kind is Parameter.POSITIONAL_ONLY:
                by_place.append(value)
            else:
                by_name[parameter.name] = value
        return partial(self._function, *by_place, **by_name)

    def result_of(self, value: object) -> Json:
        """Text stays as it is, and anything else becomes JSON. The structured copy keeps "42" apart from 42."""
        plain = to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="strings", fallback=str)
        structured = plain if isinstance(plain, dict) and not self._wraps_value else {"result": plain}
        return text_result(plain if isinstance(plain, str) else compact_json(plain)) | {"structuredContent": structured}

    def _field(self, parameter: Parameter, lenient: bool) -> tuple[object, object]:
        try:
            TypeAdapter(kind := self._type_of(parameter.annotation)).json_schema(schema_generator=_PlainSchemas)
        except _HAS_NO_SCHEMA as error:
            if not lenient:
                raise TypeError(
                    f"A model cannot send the parameter {parameter.name} of {self.name}: its type, "
                    f"{clip(inspect.formatannotation(parameter.annotation), 80)}, is unknown at run time or has no "
                    "JSON schema. Give it a type that has one, or bind it with functools.partial."
                ) from error
            kind = Any
        default = ... if parameter.default is Parameter.empty else parameter.default
        return Annotated[kind, Field(validation_alias=parameter.name)], default

    def _schema_of_value(self, annotation: object) -> Json:
        """It only informs the model, so a type that has no schema is no error."""
        try:
            adapter: TypeAdapter[object] = TypeAdapter(self._type_of(annotation))
            return adapter.json_schema(mode="serialization", schema_generator=_PlainSchemas)
        except _HAS_NO_SCHEMA:
            return {}

    def _type_of(self, annotation: object) -> Any:
        """One annotation at a time, so that a name imported only for type checkers spoils no other."""
        if annotation is Parameter.empty:
            return Any
        holder = SimpleNamespace(__annotations__={"it": annotation})
        return get_type_hints(holder, self._globals, include_extras=True)["it"]


def _unwrapped(function: Any) -> tuple[Any, set[str]]:
    """What a `partial` calls, and the keywords that it has bound."""
    bound: set[str] = set()
    while isinstance(function, partial):
        bound |= function.keywords.keys()
        function = function.func
    return function, bound


def _under_result(schema: Json) -> Json:
    """An output schema has to be an object's. This is how the MCP SDK makes one of any other."""
    inner = {key: value for key, value in schema.items() if key != "$defs"}
    shared = {"$defs": schema["$defs"]} if "$defs" in schema else {}
    return {"type": "object", "properties": {"result": inner}, "required": ["result"], **shared}
