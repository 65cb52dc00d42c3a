"""The ops actions' parameters and settings, and what they may never touch."""

import posixpath
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from firsthand.actions.interface import Params, RuleDecision
from firsthand.actions.request import Name
from firsthand.core.times import to_utc
from firsthand.core.value import Setting

# Losing one of these loses the host, the way into it, or every service at once.
PROTECTED = (
    "init", "systemd", "systemd-*", "dbus*", "ssh", "sshd*", "auditd", "networking",
    "NetworkManager", "dockerd", "docker", "containerd*", "kubelet", "supervisor", "supervisord",
    "temporal", "temporal-server", "firsthand*", "user@*",
    "/var/log/audit/*", "/var/log/journal/*", "/var/log/[bw]tmp*", "/var/log/lastlog",
)  # fmt: skip


def _absolute(path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise ValueError("give an absolute path")
    return path


class OnHost(Params):
    host: Name | None = None  # by default, that of the worker which takes the request


class RestartService(OnHost):
    """Restarts a service, and checks that it stays up.

    Args:
        name: Its unit or program name.
        manager: By default, whichever has the service.
        host: By default, that of the worker which takes the request.

    Example:
        RestartService(name="nginx", host="web-1")
    """

    action: ClassVar[str] = "restart_service"

    # It goes into an argument list, where the managers would expand a glob.
    name: str = Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_@:.\\-]{0,199}$")
    manager: Literal["systemd", "supervisor"] | None = None


class TerminateProcess(OnHost):
    """Sends a process SIGTERM, and checks that it is gone.

    Args:
        pid: Its id.
        started: When it started, so that another process with the same pid is refused.
        grace_seconds: How long it has to end.
        force: Send SIGKILL after that.
        host: By default, that of the worker which takes the request.

    Example:
        TerminateProcess(pid=4242, grace_seconds=30)
    """

    action: ClassVar[str] = "terminate_process"

    pid: int = Field(gt=0, le=2**22)
    started: Annotated[datetime, AfterValidator(to_utc)] | None = None
    grace_seconds: float = Field(default=10, ge=0, le=600)
    force: bool = True


class TruncateLog(OnHost):
    """Archives a log and empties it.

    Args:
        path: An absolute path under `ops.log_paths`.
        host: By default, that of the worker which takes the request.

    Example:
        TruncateLog(path="/var/log/app/debug.log")
    """

    action: ClassVar[str] = "truncate_log"

    path: Annotated[str, Field(max_length=4096), AfterValidator(_absolute)]


def _is_variable_pattern(pattern: str) -> str:
    if not re.fullmatch(r"[\w*?.-]+", pattern):
        raise ValueError("give a variable's name, or a glob such as AWS_*, with no $ or value")
    return pattern


VariablePattern = Annotated[str, AfterValidator(_is_variable_pattern)]


class OpsSettings(Setting):
    allow: tuple[str, ...] | None = None  # by default, every integration's actions and the runbooks
    unattended: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    log_paths: tuple[str, ...] = ("/var/log",)
    archive: str | None = None
    supervisorctl: tuple[str, ...] = Field(default=("supervisorctl",), min_length=1)
    systemctl: tuple[str, ...] = Field(default=("systemctl",), min_length=1)
    runbook_environment: tuple[VariablePattern, ...] | None = None  # by default, no allow-list
    settle_seconds: float = Field(default=3, ge=0, le=300)
    per_host: int | None = Field(default=5, ge=0, le=1000)
    per_fleet: int | None = Field(default=20, ge=0, le=1000)
    window_minutes: float = Field(default=60, gt=0, le=10_080)

    def decide(self, name: str, rules: Callable[[], RuleDecision]) -> RuleDecision:
        """An action's own rules, under `allow` and `unattended`."""
        if self.allow is not None and name not in self.allow:
            return RuleDecision.deny(f"{name} is not in ops.allow.")
        own = rules()
        return RuleDecision.allow() if own.decision == "ask" and name in self.unattended else own

    def protection(self, names: Iterable[str | None], built_in: bool = True) -> str | None:
        """The pattern that protects one of these names or paths."""
        given = [name for name in names if name]
        given += [name.removesuffix(".service") for name in given]
        for pattern in (PROTECTED if built_in else ()) + self.protected:
            forms = [pattern, pattern.removesuffix(".service")]
            forms += [posixpath.join(pattern, "*")] if pattern.startswith("/") else []
            if any(fnmatchcase(name, form) for name in given for form in forms):
                return pattern
        return None
