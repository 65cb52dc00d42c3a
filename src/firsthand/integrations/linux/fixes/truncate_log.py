"""Archives a log, and then empties it in place, so that its writer can go on."""

import ctypes
import glob
import gzip
import hashlib
import os
import stat
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from firsthand.actions.interface import ActionError, Check, Facts, Failure, Observation, Operation
from firsthand.actions.ops import PROTECTED, TruncateLog
from firsthand.audit import AuditFile
from firsthand.config.environment import home
from firsthand.core.text import size
from firsthand.hosts.action import HostAction, Note, cut_short
from firsthand.hosts.journal import Entry
from firsthand.integrations.linux import linux
from firsthand.io import durable
from firsthand.payments.providers.ledger import Ledger

_BLOCK = 2**20
_COLLAPSE_RANGE = 0x08
_CATCH_UPS = 1000  # a writer that outruns the copy this often is never caught


@linux.action
class TruncateAction(HostAction[TruncateLog]):
    params = TruncateLog

    def seconds(self, params: TruncateLog) -> float:
        return 3600

    def canonical(self, params: TruncateLog) -> TruncateLog:
        return super().canonical(params.model_copy(update={"path": os.path.realpath(params.path)}))

    def describe(self, params: TruncateLog) -> str:
        return f"Archive and truncate {params.path} on {params.host or 'this host'}"

    def resource(self, params: TruncateLog) -> str:
        return f"file:{params.path}"

    def observe(self, op: Operation[TruncateLog]) -> Observation:
        path = op.params.path
        try:
            found = os.lstat(path)
        except OSError as error:
            return Observation(facts={"unreadable": error.strerror})
        folder = self.ops.archive or os.path.dirname(path)
        facts = {
            "summary": f"{path} holds {size(found.st_size)}; its archive goes to {folder}.",
            "bytes": found.st_size,
            "plain": stat.S_ISREG(found.st_mode) and os.path.realpath(path) == path,
            "links": found.st_nlink,
            "allowed": self._is_allowed(path),
            "ours": self._is_ours(path),
            "aliases": self._aliases(path),
        }
        return Observation(facts=facts, identity=_identity(found))

    def _is_allowed(self, path: str) -> bool:
        roots = [os.path.realpath(root) for root in self.ops.log_paths]
        roots += [os.path.realpath(p) for root in roots for p in glob.glob(root)]
        return any(Path(path).is_relative_to(root) for root in roots)

    def _is_ours(self, path: str) -> bool:
        kept = (home(), AuditFile(self.settings).path, Ledger(self.settings).path)
        return any(Path(path).is_relative_to(os.path.realpath(place)) for place in kept)

    def _aliases(self, path: str) -> list[str]:
        """Its names through the links in protected paths, such as a /var/log on another disk."""
        patterns = [Path(p) for p in PROTECTED + self.ops.protected if p.startswith("/")]
        stems = {str(stem) for pattern in patterns for stem in (pattern, *pattern.parents)}
        places = {place: os.path.realpath(place) for stem in stems for place in glob.glob(stem)}
        return sorted(
            {
                str(place / Path(path).relative_to(real))
                for place, real in places.items()
                if place != real and Path(path).is_relative_to(real)
            }
        )

    def objection(self, op: Operation[TruncateLog]) -> str | None:
        path, facts = op.params.path, op.seen.facts
        if "unreadable" in facts:
            return f"{path} can't be read: {facts['unreadable']}."
        if not facts["allowed"]:
            return f"{path} is outside ops.log_paths ({', '.join(self.ops.log_paths) or 'none'})."
        if facts["ours"]:
            return f"{path} is protected: it is Firsthand's own state."
        if not facts["plain"] or facts["links"] > 1:
            return f"{path} is not a plain file with one name."
        if path.endswith((".gz", ".xz", ".zst", ".bz2")):
            return f"{path} is an archive already."
        if protected := self.protects(path, path, *facts.get("aliases", ())):
            return protected
        return None if facts["bytes"] else f"{path} is empty."

    def _archive(self, op: Operation[TruncateLog], at: float) -> Path:
        path, when = Path(op.params.path), datetime.fromtimestamp(at, UTC)
        name = f"{path.name[:100]}.{when:%Y%m%dT%H%M%SZ}.{op.id[2:10]}.gz"
        return Path(self.ops.archive or path.parent) / name

    def act(self, op: Operation[TruncateLog], note: Note) -> Facts:
        archive = self._archive(op, op.deadline)
        facts: Facts = {"archive": str(archive)}
        made = emptied = False
        try:
            with open(op.params.path, "r+b", buffering=0, opener=_no_links) as log:
                found = os.fstat(log.fileno())
                if _identity(found) != op.seen.identity:
                    raise ActionError(Failure.REFUSED, f"{op.params.path} has been replaced.")
                note(facts)
                archive.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with open(archive, "xb", opener=_private) as file:
                    made, copy = True, _Copy(log, file)
                    block = os.fstatvfs(log.fileno()).f_bsize
                    whole_blocks = (found.st_size - 1) // block * block
                    end = whole_blocks if whole_blocks > 0 else found.st_size
                    copy.up_to(end)
                    copy.sync()
                    durable.sync_folder(archive.parent)
                    note(facts | copy.facts())
                    now = os.fstat(log.fileno()).st_size
                    if now < found.st_size or not copy.still_begins_the_log(end):
                        raise OSError("something else has truncated it meanwhile")
                    written_to = now > found.st_size
                    facts["collapsed"] = written_to and _collapse(log.fileno(), whole_blocks)
                    if not facts["collapsed"]:
                        copy.finish()
                        copy.sync()
                        copy.finish()  # what came during the sync
                        log.truncate(0)
                    emptied = True
                    copy.sync()
                os.fsync(log.fileno())
                return facts | copy.facts()
        except OSError as error:
            if emptied:
                raise
            if made:
                archive.unlink()
            reason = f"{op.params.path} was left whole, as it can't be archived ({error})."
            raise ActionError(Failure.REFUSED, f"{reason} See ops.archive.") from None

    def check(self, op: Operation[TruncateLog], entry: Entry) -> Check:
        path, facts = op.params.path, entry.facts
        if "sha256" not in facts:  # it is emptied only after that note
            if "archive" in facts:
                Path(facts["archive"]).unlink(missing_ok=True)
            return Check.failed("The worker was cut short before it changed the log.", "none")
        try:
            with open(path, "rb", opener=_no_links) as log:
                now, head = os.fstat(log.fileno()), log.read(min(facts["bytes"], _BLOCK))
            left = now.st_size
            emptied = left < facts["bytes"] or _digest(head) != facts["head"]
        except FileNotFoundError:
            left, emptied = 0, entry.state == "done"
        if not emptied and entry.state != "done":
            return cut_short(f"{path} begins as it did. It is copied to {facts['archive']}")
        if not emptied:
            return Check.failed(f"{path} was truncated, but is as full again.", "applied", **facts)
        if not _holds(facts["archive"], facts["bytes"], facts["sha256"]):
            reason = f"{path} was truncated, but {facts['archive']} is missing or damaged."
            return Check.failed(reason, "applied", **facts)
        return Check.passed(
            f"{facts['archive']} holds the {size(facts['bytes'])} that {path} had, by checksum; "
            f"the log is now {size(left)}.",
            **facts,
        )


class _Copy:
    """Each block is a gzip member of its own, so the archive is whole after every one."""

    def __init__(self, log: IO[bytes], archive: IO[bytes]) -> None:
        self._log, self._archive = log, archive
        self._hash, self._bytes, self._head = hashlib.sha256(), 0, b""

    def _block(self, most: int = _BLOCK) -> bool:
        if block := self._log.read(most):
            self._archive.write(gzip.compress(block, compresslevel=1))
            self._archive.flush()
            self._hash.update(block)
            self._head += block[: _BLOCK - len(self._head)]
            self._bytes += len(block)
        return bool(block)

    def up_to(self, end: int) -> None:
        while self._bytes < end and self._block(min(_BLOCK, end - self._bytes)):
            pass

    def finish(self) -> None:
        """Up to a read that finds nothing new, which the truncation follows at once."""
        for _ in range(_CATCH_UPS):
            self.up_to(os.fstat(self._log.fileno()).st_size)
            if not self._block():
                return
        raise OSError("it grows as fast as it is copied")

    def still_begins_the_log(self, length: int) -> bool:
        head = os.pread(self._log.fileno(), len(self._head), 0)
        return self._bytes == length and head == self._head

    def sync(self) -> None:
        os.fsync(self._archive.fileno())

    def facts(self) -> Facts:
        return {"bytes": self._bytes, "sha256": self._hash.hexdigest(), "head": _digest(self._head)}


def _collapse(fd: int, length: int) -> bool:
    """Cuts the start off a file, atomically with any append. Few but ext4 and XFS can."""
    fallocate = getattr(ctypes.CDLL(None), "fallocate64", None)
    span = ctypes.c_int64(0), ctypes.c_int64(length)
    return bool(fallocate and length > 0 and fallocate(fd, _COLLAPSE_RANGE, *span) == 0)


def _holds(archive: str, count: int, sha256: str) -> bool:
    found = hashlib.sha256()
    try:
        with gzip.open(archive) as file:
            while count and (block := file.read(min(count, _BLOCK))):
                found.update(block)
                count -= len(block)
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
        return False
    return found.hexdigest() == sha256


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _identity(found: os.stat_result) -> str:
    return f"{found.st_dev}/{found.st_ino}"


def _no_links(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
