"""A process, as any collector on a host may report it. Recordings hold it."""

from firsthand.core.value import Value


class Identity(Value):
    pid: int
    ppid: int
    command: str
    cmdline: str = ""
    started: float
    unit: str | None = None
    container: str | None = None
    pod: str | None = None
    supervisor: str | None = None
    state: str | None = None  # as in /proc: T is stopped
    waits_in: str | None = None  # the kernel's function, if it is in state D
    swap_bytes: int = 0
    file_bytes: int = 0  # of its resident memory, what is page cache
    jvm: bool | None = None  # None where its memory map can't be read
    own: bool = False  # one of Firsthand's processes
    unit_of: str | None = None  # "a user" or "a container", if the unit is not the host's

    @property
    def host_unit(self) -> str | None:
        return None if self.unit_of else self.unit
