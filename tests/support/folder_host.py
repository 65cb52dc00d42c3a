"""Collectors run on a host that is made of files in a folder."""

from pathlib import Path

from firsthand import Alert, Settings
from firsthand.diagnosis.report import Focus
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import CommandOutput, Host
from support.linux import COLLECTORS
from support.scenes import WINDOW, T


class Folder(Host):
    """A host whose files are under a folder, and whose programs print what they are told to."""

    def __init__(self, root, files, programs=None):
        super().__init__()
        self.root, self.programs = root, programs or {}
        for path, text in files.items():
            Path(f"{root}{path}").parent.mkdir(parents=True, exist_ok=True)
            Path(f"{root}{path}").write_text(text)

    def now(self):
        return T

    def pause(self, seconds=0):
        pass

    def read(self, path, *more, **options):
        return super().read(f"{self.root}{path}", *more, **options)

    def read_at(self, path, *more):
        return super().read_at(f"{self.root}{path}", *more)

    def stat(self, path, follow=True):
        return super().stat(f"{self.root}{path}", follow)

    def entries(self, directory):
        return super().entries(f"{self.root}{directory}")

    def glob(self, pattern):
        return [p.removeprefix(str(self.root)) for p in super().glob(f"{self.root}{pattern}")]

    def run(self, argv, *_):
        return CommandOutput(self.programs[argv[0]].encode(), cut=False)


def collect(name, host, **labels):
    request = Request(Alert(name="A", labels=labels), WINDOW, Focus(), Settings())
    return COLLECTORS[name](host, request)
