"""A row of `firsthand doctor`."""

from typing import Literal, NamedTuple


class DoctorResult(NamedTuple):
    """What was tried, and how it went. Unless it is "ok", `detail` names the fix.

    Example:
        DoctorResult("spool", "failed", "/var/spool/mail can't be read; check spool.mail.folder")
    """

    name: str
    status: Literal["ok", "limited", "failed"]
    detail: str
