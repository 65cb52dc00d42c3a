"""Settings: firsthand.toml, and the environment's part of them."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator

from firsthand.core.alert import Kind
from firsthand.core.budget import Budget
from firsthand.core.errors import InputError, describe
from firsthand.core.text import normalise
from firsthand.core.times import fixed_zone, read_zone
from firsthand.core.value import Setting
from firsthand.diagnosis.case import Thresholds
from firsthand.diagnosis.templates import Template
from firsthand.parsers.alert_kinds import KindRule
from firsthand.parsers.changes import last_due

FILE_NAME = "firsthand.toml"
_MAX_FILE = 2**20

COLLECTOR_NAME = r"^[a-z][a-z0-9_-]{0,39}$"


class Command(Setting):
    """A collector of the user's own. It must only read."""

    command: tuple[str, ...] = Field(min_length=1)
    timeout_seconds: float = Field(default=10, gt=0, le=120)


class PlannedJob(Setting):
    name: str
    command: str = Field(min_length=1)  # text that the job's command line holds
    schedule: str
    minutes: float = Field(gt=0)
    timezone: str | None = None  # default: the host's

    @field_validator("schedule")
    @classmethod
    def _is_schedule(cls, schedule: str) -> str:
        if last_due(schedule, 2e9, fixed_zone(0)) is None:
            raise ValueError('not a cron schedule; write it like "30 2 * * *"')
        return schedule

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, name: str | None) -> str | None:
        if name is not None:
            read_zone(name)
        return name


class ModelLimits(Setting):
    timeout_seconds: float = Field(default=60, gt=0, le=1800)
    max_output_tokens: int = Field(default=1500, gt=0)


class Settings(Setting):
    format: Literal[1] = 1
    task_queue: str | None = Field(default=None, min_length=1)
    host_aliases: tuple[str, ...] = ()
    lookback_minutes: float = Field(default=30, gt=0, le=7 * 1440)
    scan_seconds: float = Field(default=10, gt=0, le=120)
    logs: tuple[str, ...] = ()
    deploys: str | None = None
    thresholds: Thresholds = Thresholds()
    budget: Budget = Budget()
    model: ModelLimits = ModelLimits()
    kinds: tuple[KindRule, ...] = ()
    templates: dict[Kind, Template] = {}
    collectors: dict[Annotated[str, Field(pattern=COLLECTOR_NAME)], Command] = {}
    planned: tuple[PlannedJob, ...] = ()

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> "Settings":
        """From `path`, or else from firsthand.toml in the current folder if there is one."""
        file = Path(path or FILE_NAME)
        if path is None and not file.exists():
            return cls()
        try:
            with file.open("rb") as stream:
                data = stream.read(_MAX_FILE + 1)
            if len(data) > _MAX_FILE:
                raise InputError(f"{file} is over 1 MiB. Is it the right file?")
            settings = cls(**tomllib.loads(normalise(data).decode()))
        except OSError as error:
            raise InputError(f"Can't read the config {file}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise InputError(f"{file} is not UTF-8. Save it as UTF-8, as TOML requires.") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{file} is not valid TOML: {error}.") from None
        except ValidationError as error:
            raise InputError(f"{file}: {describe(error)}. See docs/configuration.md.") from None

        def beside_file(name: str) -> str:
            return str(file.absolute().parent / os.path.expanduser(name))

        paths = {
            "logs": tuple(map(beside_file, settings.logs)),
            "deploys": settings.deploys and beside_file(settings.deploys),
        }
        return settings.model_copy(update=paths)


class ModelAccess(Setting):
    name: str
    base_url: str | None
    api_key: SecretStr

    @classmethod
    def from_environment(cls) -> "ModelAccess | None":
        name = os.environ.get("FIRSTHAND_MODEL")
        if not name:
            return None
        base_url, key = os.environ.get("OPENAI_BASE_URL") or None, os.environ.get("OPENAI_API_KEY")
        if not key and not base_url:
            raise InputError(
                "FIRSTHAND_MODEL is set, but neither OPENAI_API_KEY nor OPENAI_BASE_URL is. Set "
                "the key, or the URL of a local server, or unset FIRSTHAND_MODEL."
            )
        return cls(name=name, base_url=base_url, api_key=SecretStr(key or "unused"))


def home() -> Path:
    if chosen := os.environ.get("FIRSTHAND_HOME"):
        return Path(chosen).expanduser().absolute()
    return _user_folder("XDG_STATE_HOME", ".local/state")


def cache() -> Path:
    return _user_folder("XDG_CACHE_HOME", ".cache")


def _user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or os.path.expanduser(f"~/{default}")) / "firsthand"
