import pytest

from support.faults import Lab, fill
from support.gateway import Gateway, alert
from support.listener import Listener
from support.servers import Sshd


@pytest.fixture
def lab():
    with Lab(seconds=400) as found:
        yield found


@pytest.fixture
async def gateway(address):
    async with Gateway(address) as found:
        yield found


@pytest.fixture
def sshd(lab):
    return Sshd(lab)


@pytest.fixture
def listener(monkeypatch):
    with Listener() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


class FullDisk:
    """A fault that needs no quiet machine, with the alert for it and the config for its fix."""

    def __init__(self, lab):
        self.mount = lab.tmpfs()
        self.log = fill(self.mount / "app.log", 30)
        self.ops = {"log_paths": [str(self.mount)], "archive": str(lab.folder / "archive")}

    def alert(self, host="localhost", **labels):
        return alert("DiskFull", host, labels={"mountpoint": str(self.mount)} | labels)

    @property
    def is_full(self):
        return self.log.stat().st_size > 2**20


@pytest.fixture
def disk(lab):
    return FullDisk(lab)
