"""The table `[notify]`, whose keys the installed channels declare."""

from functools import cache
from typing import Any

from pydantic import ConfigDict, model_validator

from firsthand.channels import Channel, installed_channels
from firsthand.core.errors import InputError, unknown_keys
from firsthand.core.value import Setting


@cache
def channel_by_key() -> dict[str, str]:
    owners: dict[str, str] = {}
    for name, channel in installed_channels().items():
        if not hasattr(channel, "settings_type"):
            raise InputError(f"The channel {name} has no keys to turn it on. Set `settings_type`.")
        for key in channel.settings_type.model_fields:
            if owners.setdefault(key, name) != name:
                raise InputError(
                    f"The channels {owners[key]} and {name} both take the key {key}. Rename it "
                    "in one, or uninstall one."
                )
    return owners


class NotifySettings(Setting):
    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _validate_by_channel(cls, given: Any) -> Any:
        """Also puts the keys in a fixed order, since a task queue's name is a hash of them."""
        if not given or not isinstance(given, dict):
            return given
        if unknown := [key for key in given if key not in channel_by_key()]:
            raise unknown_keys(unknown)
        found = _by_channel(given).values()
        return {key: value for one in found for key, value in one if key in one.model_fields_set}

    def __getattr__(self, key: str) -> Any:
        """A key that isn't set is None."""
        if not key.startswith("_") and key in channel_by_key():
            return dict(self).get(key)
        raise AttributeError(key)

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of those that are on."""
        return tuple(_by_channel(dict(self)))

    def create_channels(self) -> dict[str, Channel[Any]]:
        found = _by_channel(dict(self))
        return {name: installed_channels()[name](settings) for name, settings in found.items()}


def _by_channel(given: dict[str, Any]) -> dict[str, Setting]:
    tables: dict[str, dict[str, Any]] = {}
    for key, value in given.items():
        if value is not None:
            tables.setdefault(channel_by_key()[key], {})[key] = value
    return {
        name: installed_channels()[name].settings_type.model_validate(tables[name])
        for name in sorted(tables)
    }
