"""What the lab's own programs do. Each yields once, when it is under way, and then goes on.

This file is copied into each of them, so it may use only the standard library.
"""

import ctypes
import json
import mmap
import os
import resource
import signal
import socket
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any

MIB = 2**20
Work = Generator[Any, None, None]


def main(work: Work) -> None:
    signal.alarm(120)
    print(json.dumps(next(work)), flush=True)
    held = dict(work.gi_frame.f_locals)  # what it has made must outlive it
    next(work, held)
    signal.pause()


def _burn(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(1000))


def _listen(port: int, backlog: int = 2048) -> socket.socket:
    return socket.create_server(("127.0.0.1", port), backlog=backlog)


def _connect(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port))


def _limit_files(limit: int) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))


def _fork(count: int) -> bool:
    """True in each of the new processes."""
    return any(not os.fork() for _ in range(count))


def idle(mebibytes: float = 0, port: int = 0, expendable: bool = False) -> Work:
    if expendable:
        with open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
    held = b"x" * int(mebibytes * MIB), port and _listen(port)
    yield len(held)


def spin(busy: float = 1, rest: float = 0) -> Work:
    yield
    while True:
        _burn(busy)
        time.sleep(rest)


def spike(delay: float, seconds: float) -> Work:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    yield
    signal.sigwait([signal.SIGUSR1])
    time.sleep(delay)
    if _fork(1):
        _burn(seconds)
        os._exit(0)
    _burn(seconds)


def fork_hogs(seconds: float) -> Work:
    yield
    while True:
        if _fork(1):
            _burn(seconds)
            os._exit(0)
        os.wait()


def leak(mebibytes: float, step: int, pause: float, workers: int = 0) -> Work:
    yield
    if workers and not _fork(workers):
        return
    held = [b"x" * int(mebibytes * MIB)]
    while len(held) * step < 400 * MIB:
        held.append(b"x" * step)
        time.sleep(pause)


def leak_threads(first: int, pause: float) -> Work:
    def hold() -> None:
        held = b"x" * 60_000
        time.sleep(len(held))

    for number in range(first + 600):
        threading.Thread(target=hold, daemon=True).start()
        if number == first:
            yield
        time.sleep(pause if number > first else 0)


def orphan_segment(mebibytes: int) -> Work:
    """System V shared memory that no process has attached."""
    libc = ctypes.CDLL(None)
    libc.shmat.restype = ctypes.c_void_p
    address = libc.shmat(libc.shmget(0, mebibytes * MIB, 0o600), None, 0)
    ctypes.memset(address, 1, mebibytes * MIB)
    libc.shmdt(ctypes.c_void_p(address))
    yield


def write(path: str, first: int, step: int = 0, pause: float = 1, deleted: bool = False) -> Work:
    with open(path, "ab", 0) as file:
        if deleted:
            os.unlink(path)
        for start in range(0, first, MIB):
            file.write(b"x" * min(MIB, first - start))
        yield
        while True:
            with suppress(OSError):
                file.write(b"x" * step)
            time.sleep(pause)


def map_deleted(path: str) -> Work:
    """Python's own mmap would keep a descriptor."""
    fd = os.open(path, os.O_RDWR)
    length = ctypes.c_size_t(os.fstat(fd).st_size)
    ctypes.CDLL(None).mmap(None, length, mmap.PROT_READ, mmap.MAP_SHARED, fd, ctypes.c_long(0))
    os.close(fd)
    os.unlink(path)
    yield


def crash(folder: str, mebibytes: int) -> Work:
    resource.setrlimit(resource.RLIMIT_CORE, (200 * MIB, 200 * MIB))
    os.chdir(folder)
    held = b"x" * (mebibytes * MIB)
    yield len(held)
    os.abort()


def churn_disk(path: str, rate: int, reading: bool = False) -> Work:
    """`rate` is in MiB a second."""
    fd, block = os.open(path, os.O_RDWR | os.O_CREAT | os.O_DIRECT), mmap.mmap(-1, 4 * MIB)
    os.pwritev(fd, [block], 0)
    yield
    while True:
        (os.preadv if reading else os.pwritev)(fd, [block], 0)
        time.sleep(4 / rate)


def batch(path: str, port: int) -> Work:
    """Computes, stores and uploads."""
    fd, peer = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT), _connect(port)
    block = mmap.mmap(-1, 4 * MIB)
    yield
    while True:
        _burn(0.06)
        os.pwritev(fd, [block], 0)
        peer.sendall(block)


def hang_mount(folder: str) -> Work:
    """A FUSE mount that never answers. Its users are let go when this process ends."""
    options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0"
    if ctypes.CDLL(None).mount(b"filer:/export", folder.encode(), b"fuse", 0, options.encode()):
        os._exit(1)
    yield


def hold_files(limit: int, first: int, folder: str | None, pause: float = 0) -> Work:
    """Files in `folder`, or else sockets."""

    def another() -> Any:
        return os.open(f"{folder}/{len(held)}.tmp", os.O_CREAT) if folder else socket.socket()

    _limit_files(limit)
    held: list[Any] = []
    while len(held) < first:
        held.append(another())
    yield
    while pause:
        with suppress(OSError):
            held.append(another())
        time.sleep(pause)


def serve(port: int, manner: str, backlog: int = 2048) -> Work:
    """Its `manner` with a connection is to "ignore", "keep", "drain" or "close" it."""

    def drain(peer: socket.socket) -> None:
        with peer, suppress(OSError):
            while peer.recv(MIB):
                pass

    _limit_files(4096)
    server, held = _listen(port, backlog), []
    yield
    while manner != "ignore":
        peer = server.accept()[0]
        if manner == "drain":
            threading.Thread(target=drain, args=[peer], daemon=True).start()
        elif manner == "keep":
            held.append(peer)
        else:
            drain(peer)


def call(port: int, first: int, pause: float, keep: bool, most: int = 3000) -> Work:
    """Connects `first` times, and then once after each pause."""
    _limit_files(4096)
    held = []
    for number in range(most):
        if number == first:
            yield
        peer = socket.socket()
        peer.setblocking(not keep)
        peer.connect_ex(("127.0.0.1", port))
        if keep:
            held.append(peer)
        else:
            peer.close()
        time.sleep(pause if number >= first else 0)


def send(port: int, block: int, pause: float, connections: int = 1) -> Work:
    peers = [_connect(port) for _ in range(connections)]
    yield
    while True:
        for peer in peers:
            with suppress(BlockingIOError):
                peer.send(bytes(block), socket.MSG_DONTWAIT)
        time.sleep(pause)


def request(port: int, text: str, count: int, pause: float) -> Work:
    """Sends `text` again and again, and reads each reply."""
    peer = _connect(port)
    yield
    for _ in range(count):
        peer.sendall(text.encode())
        if not peer.recv(65536):
            peer = _connect(port)
        time.sleep(pause)


def read_datagrams(port: int, pause: float) -> Work:
    with socket.socket(type=socket.SOCK_DGRAM) as inbox:
        inbox.bind(("127.0.0.1", port))
        yield
        while inbox.recv(2048):
            time.sleep(pause)


def send_datagrams(port: int, pause: float) -> Work:
    with socket.socket(type=socket.SOCK_DGRAM) as outbox:
        yield
        while True:
            for _ in range(20):
                outbox.sendto(bytes(1000), ("127.0.0.1", port))
            time.sleep(pause)


def send_frames(device: str, size: int) -> Work:
    """Ethernet frames of the type that is reserved for experiments, with no address in them."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind((device, 0))
        yield
        while True:
            with suppress(OSError):
                wire.send((b"\x02" * 12 + b"\x88\xb5").ljust(size, b"x"))
            time.sleep(0.01)


def accept_without_backoff(port: int, limit: int) -> Work:
    """Out of descriptors, it tries again at once."""
    _limit_files(limit)
    server, held = _listen(port), []
    yield
    while True:
        with suppress(OSError):
            held.append(server.accept()[0])


def never_reap(count: int) -> Work:
    if _fork(count):
        os._exit(0)
    yield


def prefork(mebibytes: float, workers: int) -> Work:
    """The workers share their parent's pages, and each counts them all in its RSS."""
    held = b"x" * int(mebibytes * MIB)
    if _fork(workers):
        time.sleep(120)
        os._exit(0)
    yield len(held)


def leak_memfds(first: int, more: int, pause: float) -> Work:
    """A MiB in each. None is mapped, so none is in the RSS."""
    for number in range(first + more):
        os.write(os.memfd_create("frame"), bytes(MIB))
        if number == first:
            yield
        time.sleep(pause if number >= first else 0)


def reserve(gibibytes: int, mebibytes: float) -> Work:
    """Address space that is never touched, as the runtimes of Go and V8 take."""
    held = mmap.mmap(-1, gibibytes * 2**30, mmap.MAP_PRIVATE, 0), b"x" * int(mebibytes * MIB)
    yield len(held)


def flush_mapping(path: str, rate: int) -> Work:
    """Writes `rate` MiB a second without a call to write()."""
    fd, block = os.open(path, os.O_RDWR | os.O_CREAT), b"x" * (16 * MIB)
    os.ftruncate(fd, len(block))
    mapping = mmap.mmap(fd, len(block))
    yield
    while True:
        due = time.monotonic() + 16 / rate
        mapping[:] = block
        mapping.flush()
        time.sleep(max(0, due - time.monotonic()))


def read_cached(path: str, rate: int) -> Work:
    fd, block = os.open(path, os.O_RDONLY), bytearray(8 * MIB)
    yield
    while True:
        os.preadv(fd, [block], 0)
        time.sleep(8 / rate)


def dial(port: int, callers: int, timeout: float) -> Work:
    """Each caller gives up after `timeout`, and starts again."""

    def caller() -> None:
        while True:
            with suppress(OSError):
                socket.create_connection(("127.0.0.1", port), timeout).close()
            time.sleep(0.1)

    for _ in range(callers):
        threading.Thread(target=caller, daemon=True).start()
        time.sleep(timeout / callers)
    yield


def leak_pipes(soft: int, first: int, pause: float) -> Work:
    """Runs a child for each job, and keeps the pipe that it answered on."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, 4096))
    for number in range(soft):
        if number == first:
            yield
        with suppress(OSError):
            _, far = os.pipe()
            if number >= first:
                output = [(os.POSIX_SPAWN_DUP2, far, 1)]
                os.waitpid(os.posix_spawn("/bin/date", ["date"], {}, file_actions=output), 0)
            os.close(far)
        time.sleep(pause if number >= first else 0)


def deadlock(port: int, backlog: int) -> Work:
    """On the first connection, two threads take two locks in opposite orders."""
    server, both = _listen(port, backlog), threading.Barrier(2)
    locks = threading.Lock(), threading.Lock()

    def take(one: Any, other: Any) -> None:
        with one:
            both.wait()
            other.acquire()

    threading.Thread(target=take, args=locks, daemon=True).start()
    yield
    with server.accept()[0]:
        take(*reversed(locks))
