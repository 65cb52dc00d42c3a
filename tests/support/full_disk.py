from support.faults import fill
from support.gateway import alert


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
