"""The words that a model may use although its evidence doesn't.

They join facts and add none. Negations are absent on purpose, as are quantities such as "twice",
and any word that names a program, a resource or an action to take.
"""

from dataclasses import dataclass, replace
from typing import Self

from firsthand.claims.tokenizer import stem, words


@dataclass(frozen=True)
class Vocabulary:
    """With `inflected`, it holds stems, and any form of its words or the evidence's is allowed."""

    allowed: frozenset[str] = frozenset()
    inflected: bool = False

    def plus(self, text: str) -> Self:
        return replace(self, allowed=self.allowed | set(map(self._form, words(text))))

    def __contains__(self, word: str) -> bool:
        return self._form(word) in self.allowed

    def _form(self, word: str) -> str:
        return stem(word) if self.inflected else word


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


BLAMING = _stems("cause reason responsible because due explain explanation drive lead main primary")

CONNECTING = BLAMING | _stems("""
    a an the this that these those it its itself they their them there which who what where when
    is are was were be been being has have had does did do can could may might would will
    and or but so as since while although whereas therefore thus also then than both
    of in on at to for from by with within into over under across through throughout during after
    before between about around per up each every all most almost nearly roughly same other another
    again still already later earlier now currently moment time window interval
    alert host machine system process command program name named called subject symptom
    evidence source sample measurement measure reading read record report figure result
    show shown indicate suggest confirm agree disagree support match account
    point make made keep kept
    stay remain continue hold held take took taken use usage consume consumption
    run ran running spend spent reach come see seen observe find found identify mean led
    likely possible possibly consistent consistently sustained steady
    independent independently single several large largest big biggest high highest heavy busy
    share part majority total whole entire rate level mode cpu space percent percentage
""")

# A new cause is shown as unverified, and has to name a mechanism that the evidence doesn't.
MECHANISMS = _stems("""
    loop spin retry retries lock contention deadlock queue backlog request traffic burst query cache
    batch job task work workload bug regression configuration setting dependency upstream client
    connection timeout rotation cleanup compaction index log logging slow stuck infinite tight
    excessive unbounded repeated increase grow growth application code handler worker
""")

DIAGNOSIS = Vocabulary(CONNECTING, inflected=True)
NEW_CAUSE = Vocabulary(CONNECTING | MECHANISMS, inflected=True)
