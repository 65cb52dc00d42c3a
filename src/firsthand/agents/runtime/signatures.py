"""A typed function as a tool: its arguments' model, and their schema as a planner is shown it."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model

from firsthand.actions.interface import Facts
from firsthand.agents.context import Context, Task
from firsthand.core.errors import InputError

# Models write 120 for "120".
_ARGUMENTS = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Signature:
    def __init__(self, function: Callable[..., Any], given: type[Task | Context]) -> None:
        """A parameter of the type `given` is filled by the runtime, and hidden from the planner."""
        name = function.__name__
        try:
            hints = get_type_hints(function, include_extras=True)
        except NameError as error:
            raise InputError(f"{name}'s annotations can't be resolved: {error}.") from None
        self.returns = hints.get("return")
        self._function = function
        self._given: list[str] = []
        fields: dict[str, Any] = {}
        for parameter in inspect.signature(function).parameters.values():
            hint = hints.get(parameter.name)
            if hint is given:
                self._given.append(parameter.name)
            elif hint in (Task, Context):
                raise InputError(f"{name} can take a {given.__name__}, but no {hint.__name__}.")
            elif hint is None or parameter.kind not in _BY_NAME:
                raise InputError(f"Make {parameter.name} of {name} a named parameter with a type.")
            else:
                default = ... if parameter.default is parameter.empty else parameter.default
                # Under an alias, since a name such as `schema` or `json` is pydantic's own.
                fields[f"at_{parameter.name}"] = (hint, Field(default, alias=parameter.name))
        try:
            self._model = create_model(name, __config__=_ARGUMENTS, **fields)
            self.schema = schema_of(self._model)
        except (PydanticUserError, RecursionError):
            raise InputError(f"{name} has a parameter that JSON can't describe.") from None

    def read(self, args: Facts) -> Facts:
        """The check of structure. It gives the arguments in their one spelling."""
        read: Facts = self._model.model_validate(args).model_dump(mode="json", by_alias=True)
        return read

    def call(self, args: Facts, given: Task | Context) -> Any:
        typed = {name[3:]: value for name, value in self._model.model_validate(args)}
        return self._function(**typed, **dict.fromkeys(self._given, given))


_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def schema_of(model: type[BaseModel]) -> Facts:
    """With no `$ref`, which some servers can't follow, and no titles, which only cost tokens."""
    whole = model.model_json_schema()

    def inline(part: Any, names: bool = False) -> Any:
        if isinstance(part, list):
            return [inline(inner) for inner in part]
        if not isinstance(part, dict):
            return part
        if not names and "$ref" in part:
            return inline(whole["$defs"][part["$ref"].rpartition("/")[2]])
        return {
            key: inline(inner, not names and key == "properties")
            for key, inner in part.items()
            if names or key not in ("title", "$defs")
        }

    schema: Facts = inline(whole)
    return schema
