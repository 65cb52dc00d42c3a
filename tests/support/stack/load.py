import http.client
import itertools
import ssl
import threading
import time
from typing import NamedTuple
from urllib.parse import urlsplit

_MOST_AT_ONCE = 150


class Result(NamedTuple):
    began: float  # by time.monotonic
    path: str
    status: int  # 0 if there was no answer
    seconds: float


class Load:
    """Asks for `paths` in turn, `rate` times a second, however slow the answers are."""

    def __init__(self, lab, url, paths, rate=20, ca_file=None, timeout=2):
        self.url, self._timeout, self._results = url, timeout, []
        self._tls = ssl.create_default_context(cafile=ca_file) if ca_file else None
        self._stopped, self._slots = threading.Event(), threading.Semaphore(_MOST_AT_ONCE)
        self._thread = threading.Thread(target=self._run, args=(paths, rate), daemon=True)
        self._thread.start()
        lab.callback(self.stop)

    def results(self, since=0):
        """Of the finished requests that began after `since`, a time.monotonic."""
        return [result for result in self._results[:] if result.began >= since]

    def failed(self, since=0):
        return [result for result in self.results(since) if result.status != 200]

    def stop(self):
        self._stopped.set()
        self._thread.join()

    def _run(self, paths, rate):
        for path in itertools.cycle(paths):
            if self._slots.acquire(blocking=False):
                threading.Thread(target=self._ask, args=(path,), daemon=True).start()
            if self._stopped.wait(1 / rate):
                return

    def _ask(self, path):
        began, status, address = time.monotonic(), 0, urlsplit(self.url).netloc
        if self._tls:
            client = http.client.HTTPSConnection(address, timeout=self._timeout, context=self._tls)
        else:
            client = http.client.HTTPConnection(address, timeout=self._timeout)
        try:
            client.request("GET", path, headers={"User-Agent": "Mozilla/5.0"})
            with client.getresponse() as answer:
                answer.read()
                status = answer.status
        except (OSError, http.client.HTTPException):
            pass
        finally:
            client.close()
            self._results.append(Result(began, path, status, time.monotonic() - began))
            self._slots.release()
