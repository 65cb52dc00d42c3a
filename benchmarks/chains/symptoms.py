"""Whether a symptom is there, by the load generator's own results."""

import time
from collections import Counter

from chains.cases import Symptom
from support.stack import Load

_LAST_SECONDS, _SLOW_SECONDS, _SHARE = 2, 0.5, 0.1


def observe(load: Load) -> tuple[Symptom | None, str]:
    """The symptom of the requests that have just ended, if it is clear, and their figures."""
    since = time.monotonic() - _LAST_SECONDS
    results = [result for result in load.results() if result.began + result.seconds > since]
    failed = sum(result.status != 200 for result in results)
    slow = sum(result.seconds > _SLOW_SECONDS for result in results)
    figures = f"statuses {dict(Counter(result.status for result in results))}, {slow} slow"
    if failed > _SHARE * len(results):
        return "errors", figures
    if slow > _SHARE * len(results):
        return "slow", figures
    return "none" if results and not failed else None, figures
