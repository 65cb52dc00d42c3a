import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from pydantic import Field

from firsthand.core.alert import Kind
from firsthand.core.value import Setting


class Template(Setting):
    base: tuple[str, ...] = Field(default=(), max_length=12)
    extended: tuple[str, ...] = Field(default=(), max_length=12)


@cache
def _built_in() -> dict[str, Template]:
    text = files("firsthand.diagnosis").joinpath("templates.toml").read_text()
    return {kind: Template(**lists) for kind, lists in tomllib.loads(text).items()}


def template_for(kind: Kind, overrides: Mapping[Kind, Template]) -> Template:
    """Each list that the user gives replaces the built-in one."""
    given = overrides.get(kind, Template()).model_dump(exclude_unset=True)
    return _built_in()[kind].model_copy(update=given)
