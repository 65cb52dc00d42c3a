"""Runs commands in forks of one process that has done the imports, which are most of their cost."""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from tempfile import TemporaryFile

_PRELOADED = ("firsthand.cli.app", "firsthand.cli.session", "rich.table", "openai", "stripe")


def run(arguments, environment, stdin, seconds, user=None):
    """As subprocess.run would run `python -m firsthand`."""
    with ExitStack() as stack:
        files = [stack.enter_context(TemporaryFile("w+")) for _ in range(3)]
        files[0].write(stdin)
        files[0].seek(0)
        request = json.dumps([arguments, environment, os.getcwd(), seconds]).encode()
        status, report = map(stack.enter_context, socket.socketpair())
        socket.send_fds(_parent(user)[0], [request], [file.fileno() for file in (*files, report)])
        report.close()
        code = int(status.recv(16))
        assert code != -signal.SIGALRM, f"{arguments} did not end in {seconds} s"
        for file in files:
            file.seek(0)
        return subprocess.CompletedProcess(arguments, code, files[1].read(), files[2].read())


@cache
def _parent(user):
    """It ends when this process does, and its socket with it."""
    near, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with far:
        command = [sys.executable, "-P", __file__]
        who = {"user": user, "group": user, "extra_groups": []} if user else {}
        return near, subprocess.Popen(command, stdin=far, stdout=subprocess.DEVNULL, cwd="/", **who)


def _serve():
    """Returns only in a fork, which has become the command."""
    requests = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, fds, *_ = socket.recv_fds(requests, 2**20, 4)
        if not request:
            sys.exit()
        if not os.fork():
            break
        for fd in fds:
            os.close(fd)
    requests.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if pid := os.fork():
        os.write(fds[3], b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    for number in range(3):
        os.dup2(fds[number], number)
    for fd in fds:
        os.close(fd)
    sys.argv[1:], environment, folder, seconds = json.loads(request)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    signal.alarm(seconds)


if __name__ == "__main__":
    gc.set_threshold(50_000)
    for name in _PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    _serve()
    runpy.run_module("firsthand", run_name="__main__")
