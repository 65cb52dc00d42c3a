"""The last state of each alert and group of alerts, kept in the memo of a marker workflow."""

from datetime import timedelta

from temporalio.client import Client

from firsthand.oncall.groups import Group
from firsthand.oncall.series import Series
from firsthand.temporal.store import markers

_KIND, _LIFE = "firsthand.series", timedelta(days=1)


async def read(client: Client, name: str) -> Series | None:
    return await markers.kept(client, _id(name), Series)


async def read_group(client: Client, name: str) -> Group:
    return await markers.kept(client, _group_id(name), Group) or Group()


async def write(client: Client, name: str, series: Series) -> None:
    await markers.keep(
        client, _KIND, _id(name), series, "Tells an alert's occurrences apart", _LIFE
    )


async def write_group(client: Client, name: str, group: Group) -> None:
    summary = "Lists the alerts that one resolve may end"
    await markers.keep(client, _KIND, _group_id(name), group, summary, _LIFE)


def _id(name: str) -> str:
    return f"firsthand-series-{name}"


def _group_id(name: str) -> str:
    return f"firsthand-group-{name}"
