"""A command from config as an action, with typed parameters and a check of its own."""

import math
import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, create_model, field_validator, model_validator

from firsthand.actions.ops import OnHost, VariablePattern
from firsthand.core.value import Setting

NAME = r"^[a-z][a-z0-9_-]{0,39}$"
# ${HOME} and {{.Name}} belong to the command.
_PLACE = re.compile(r"(?<![${%])\{([a-z][a-z0-9_]*)\}")


class Parameter(Setting):
    type: Literal["string", "integer"] = "string"
    choices: tuple[str, ...] = ()
    pattern: str = r"\w[\w.:@+=-]{0,199}"  # no option, no path, and nothing that a shell reads
    min: int = 0
    max: int | None = None
    default: str | int | None = None

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from None
        return pattern

    def annotation(self) -> Any:
        """Each limit that is given holds, whatever the type."""
        if self.type == "integer":
            return Annotated[int, Field(ge=self.min, le=self.max), AfterValidator(self._listed)]
        return Annotated[str, Field(max_length=1000), AfterValidator(self._allowed)]

    def _listed(self, number: int) -> int:
        if self.model_dump(exclude_defaults=True).keys() & {"choices", "pattern"}:
            self._allowed(str(number))
        return number

    def _allowed(self, text: str) -> str:
        if self.choices and text not in self.choices:
            raise ValueError(f"choose from: {', '.join(self.choices)}")
        if not self.choices and (
            text.startswith("-") or not text.isprintable() or not re.fullmatch(self.pattern, text)
        ):
            raise ValueError(f"it must match {self.pattern}, and not start with -")
        if self.min or self.max is not None:
            most = math.inf if self.max is None else self.max
            if not (re.fullmatch("-?[0-9]+", text) and self.min <= int(text) <= most):
                raise ValueError(f"it must be a whole number from {self.min} to {most}")
        return text


class Runbook(Setting):
    command: tuple[str, ...] = Field(min_length=1)
    check: tuple[str, ...] = Field(min_length=1)
    parameters: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")], Parameter] = {}
    resource: str | None = None
    environment: tuple[VariablePattern, ...] | None = None  # besides ops.runbook_environment
    timeout_seconds: float = Field(default=300, gt=0, le=86400)
    check_seconds: float = Field(default=30, gt=0, le=3600)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        used = _PLACE.findall(" ".join([*self.command, *self.check, self.resource or ""]))
        if unknown := set(used) - set(self.parameters):
            raise ValueError(f"{{{min(unknown)}}} is not under its parameters")
        if _PLACE.search(self.command[0] + self.check[0]):
            raise ValueError("a parameter can't name the program")
        if taken := set(self.parameters) & {"host", "action", *dir(OnHost)}:
            raise ValueError(f"the name {min(taken)} is taken; give the parameter another")
        return self

    def params(self, name: str) -> type[OnHost]:
        fields: dict[str, Any] = {
            key: (spec.annotation(), Field(... if spec.default is None else spec.default,
                                           validate_default=True))
            for key, spec in self.parameters.items()
        }  # fmt: skip
        return create_model(name, __base__=OnHost, action=(ClassVar[str], name), **fields)


def fill(template: str, params: OnHost) -> str:
    """Each argument stays one argument, whatever a value holds."""
    return _PLACE.sub(lambda place: str(getattr(params, place[1])), template)
