"""Reads who does what to whom, and which number is whose, from a plain sentence.

It knows punctuation, prepositions and the passive voice, and no more grammar than that. A claim and
its evidence are read by the same rules, so a quotation always agrees with its source.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, takewhile
from typing import Literal, NamedTuple

from firsthand.claims.tokenizer import Token, is_participle, stem, tokenize, word_set

_LABELS = {
    form: "pid" if label == "process" else label
    for label in word_set("pid process port session order thread transaction backend id")
    for form in (label, f"{label}s")
}
_SENTENCE_ENDS = word_set(". ; ! ? 。")
_PHRASE_ENDS = _SENTENCE_ENDS | word_set(
    ", : 、 and but or while whereas because so with which who"
)
_PREPOSITIONS = word_set("of in on at to for from by into over under through as than")
_BE = word_set("is are was were be been being gets got")
_FILLERS = _BE | word_set(
    "a an the this that these those it its their they them there we our your you has have had do "
    "does did now currently still also already then about"
)
NEGATIONS = word_set("no not never nothing")
_MAX_PHRASE = 40  # terms, which bounds the work on text with no punctuation
FUNCTION_WORDS = _PHRASE_ENDS | _PREPOSITIONS | _FILLERS


class Term(NamedTuple):
    """A token, with what its neighbours say about it."""

    text: str
    kind: Literal["id", "number", "word", "grammar"]
    type: str = ""  # of an id its label or its shape, and of a number its unit

    @property
    def sort(self) -> tuple[str, str]:
        """Terms of one sort, such as two pids or two sizes, can be mistaken for each other."""
        return self.kind, self.type

    @property
    def is_value(self) -> bool:
        return self.kind in ("id", "number")


class Mention(NamedTuple):
    """One occurrence of an id or a number."""

    term: Term
    subjects: frozenset[Term]  # the ids that it is said of
    context: frozenset[str]  # the stems that describe it
    source: int


class Relation(NamedTuple):
    """In the active voice. Each side holds its nearest terms; a side may be empty."""

    actors: frozenset[Term]
    verb: str
    objects: frozenset[Term]
    preposition: str  # between the verb and its objects
    is_inflected: bool  # as a verb is, and not negated


@dataclass
class ParsedText:
    terms: list[Term] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    directions: list[tuple[str, Term]] = field(default_factory=list)  # "from" or "to", and what


def labelled_ids(tokens: Sequence[Token]) -> Iterator[tuple[int, Term]]:
    """The positions of numbers such as those in "pid 42" and "sessions 17 and 18"."""
    label, is_list = "", False
    for at, token in enumerate(tokens):
        if label and token.kind == "number" and not token.unit and token.text.isdecimal():
            yield at, Term(token.text, "id", label)
            label = label if is_list else ""
        elif token.text in _LABELS:
            label, is_list = _LABELS[token.text], f"{_LABELS[token.text]}s" == token.text
        elif token.text != "#" and not (is_list and token.text in (",", "and")):
            label = ""


def command_names(tokens: Sequence[Token]) -> Iterator[tuple[str, Term]]:
    """Each name in "pid 42 (nginx)" or "nginx (pid 42)", with its id."""
    texts = ["", "", "", *(token.text for token in tokens), "", "", ""]
    for at, term in labelled_ids(tokens):
        before, opening, _, _, after, name, closing = texts[at : at + 7]
        if after == "(" and closing in (")", ",") and not name[:1].isdigit():
            yield name, term
        elif (opening, after) == ("(", ")") and before not in _LABELS.keys() | _FILLERS:
            yield before, term


def parse(text: str, ids: Mapping[str, Term], source: int | None = None) -> ParsedText:
    """Reads a claim, or a sentence of the evidence with the index `source`.

    `ids` are the numbers and command names that stand for an id even with no label.
    """
    parsed = ParsedText(terms=_terms(tokenize(text), ids))
    phrases: list[list[Term]] = [[]]
    for at, term in enumerate(parsed.terms):  # a phrase begins with the word or mark that opens it
        if source is not None and _is_series(parsed.terms[max(0, at - 1) : at + 2]):
            continue
        if (term.kind == "grammar" and term.text in _PHRASE_ENDS) or len(phrases[-1]) > _MAX_PHRASE:
            phrases.append([])
        phrases[-1].append(term)
    phrases = [phrase for phrase in phrases if phrase]
    parsed.mentions = list(_mentions(phrases, -1 if source is None else source))
    parsed.relations = list(_relations(phrases))
    for phrase in phrases:
        for at, term in enumerate(phrase):
            if term.text in ("from", "to") and (rest := _content(phrase[at + 1 :])):
                end = next((one for one in rest[:2] if one.is_value), rest[0])
                parsed.directions.append((term.text, end))
    return parsed


def _terms(tokens: Sequence[Token], ids: Mapping[str, Term]) -> list[Term]:
    labelled, terms = dict(labelled_ids(tokens)), list[Term]()
    describes_id = False  # inside the brackets of "pid 42 (nginx, unit web.service)"
    for at, (text, kind, unit) in enumerate(tokens):
        describes_id = text != ")" and (describes_id or (text == "(" and at - 1 in labelled))
        if describes_id and text in (",", "unit", "container", "pod"):
            continue
        if kind == "unit" or text in "()" or (at + 1 in labelled and text in _LABELS):
            continue
        if at in labelled:
            term = labelled[at]
        elif text in ids and not unit:
            term = ids[text]
        elif kind == "number":
            term = Term(text, "number", re.sub(r"^[kmgtp]i?b", "b", unit))
        elif kind == "name" and not re.fullmatch(r"[a-z]+[_/][a-z]+", text):
            shape = "/" if text.startswith("/") else re.split(r"[\d_-]", text)[0]
            term = Term(text, "id", shape)
        elif kind == "punctuation" or text in FUNCTION_WORDS:
            term = Term(text, "grammar")
        else:
            term = Term(text, "word")
        if term.kind != "id" or terms[-1:] != [term]:
            terms.append(term)
    return terms


def _is_series(terms: Sequence[Term]) -> bool:
    """Whether the middle one is a comma between two samples, as in "95%, 97% of a core"."""
    if len(terms) < 3 or terms[1].text != ",":
        return False
    return terms[0].kind == "number" and bool(terms[0].type) and terms[0].sort == terms[2].sort


def _content(terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if term.kind != "grammar"]


def _mentions(phrases: Sequence[list[Term]], source: int) -> Iterator[Mention]:
    topics: dict[str, Term] = {}  # for each type of id, the one that the text is speaking of
    head: set[str] = set()  # what a phrase such as "and 20% of memory" leaves unsaid
    for phrase in phrases:
        if phrase[0].text in _SENTENCE_ENDS:
            head = set()
        if ids := [at for at, term in enumerate(phrase) if term.kind == "id"]:
            first = phrase[ids[0]]
            is_object = any(term.text in _PREPOSITIONS for term in phrase[: ids[0]])
            if not is_object or (first.type not in topics and _content(phrase)[0].kind != "number"):
                topics[first.type] = first
        values = [at for at, term in enumerate(phrase) if term.is_value]
        numbers = [at for at in values if phrase[at].kind == "number"]
        content = _content(phrase)
        if content and content[0].kind != "number" and numbers:
            head = {stem(term.text) for term in _content(phrase[: numbers[0]])}
            inherited = set[str]()
        else:
            inherited = head
        for at in values:
            term, (before, after) = phrase[at], _surroundings(phrase, at)
            # In "26 MiB of the 73 MiB used", the whole need not belong to the part's subject.
            follows_number = any(number < at for number in numbers)
            is_whole = follows_number and [one.text for one in before] == ["of", "the"]
            subjects = _subjects(before, after, {} if is_whole else topics)
            subjects = {one for one in subjects if one.sort != term.sort}
            near = _content([*before, *after, *subjects])
            context = {stem(one.text) for one in near if one.sort != term.sort} | inherited
            yield Mention(term, frozenset(subjects), frozenset(context), source)


def _surroundings(phrase: list[Term], at: int) -> tuple[list[Term], list[Term]]:
    """The terms on each side of a value, up to the next value of its type outside its series."""
    peers = [n for n, term in enumerate(phrase) if term.sort == phrase[at].sort]
    first = last = at
    while first - 1 in peers:
        first -= 1
    while last + 1 in peers:
        last += 1
    start = max((n + 1 for n in peers if n < first), default=0)
    end = min((n for n in peers if n > last), default=len(phrase))
    before, after = phrase[start:first], phrase[last + 1 : end]
    # In "4 GiB of 23 GiB of memory is in use", it is the part that is in use.
    if end < len(phrase) and _is_partitive(after):
        after = [term for term in phrase[end + 1 :] if term.text not in ("limit", "total")]
    elif start and (_is_partitive(before[-1:]) or _is_partitive(before[-2:])):
        before = before[-2:] if _is_partitive(before[-2:]) else before[-1:]
        after = list(takewhile(lambda term: term.text not in _BE, after))
    return before, after


def _is_partitive(between: Sequence[Term]) -> bool:
    return [term.text for term in between] in (["of"], ["of", "its"], ["of", "the"])


def _subjects(before: list[Term], after: list[Term], topics: Mapping[str, Term]) -> set[Term]:
    """For each type: the ids before a value, else one that it is for, else the text's topic."""
    found = {term for term in before if term.kind == "id"}
    named, is_recipient = {term.type for term in found}, False
    for term in after:
        is_recipient |= term.text in ("for", "to", "by")
        is_new = term.kind == "id" and term.type not in named
        if is_new and (is_recipient or term.type not in topics):
            found.add(term)
    types = {term.type for term in found}
    return found | {topic for topic in topics.values() if topic.type not in types}


def _relations(phrases: Sequence[list[Term]]) -> Iterator[Relation]:
    """Any word may be a verb. A false one matters only if claim and evidence both have it."""
    subject: list[Term] = []  # of the sentence
    last: list[Term] = []  # the value that the previous phrase ended with
    for number, phrase in enumerate(phrases):
        opening = [term.text for term in phrase[:2]]
        content = _content(phrase)
        refers_back = opening[0] in ("which", "who") or opening in ([",", "a"], [",", "an"])
        for at, term in enumerate(phrase):
            if term.kind != "word" or term.text in _LABELS:
                continue
            left, right = _side(phrase[:at][::-1]), _side(phrase[at + 1 :])
            if not _content(phrase[:at]) and opening[0] not in _SENTENCE_ENDS:
                left = last if refers_back else subject
            if right and right[-1].is_value and right[-1] == content[-1]:
                right += _listed(phrases[number + 1 : number + 21], right[-1])
            following = [one.text for one in phrase[at + 1 : at + 4]]
            auxiliary = any(one.text in _BE for one in phrase[max(0, at - 2) : at])
            if is_participle(term.text) and (auxiliary or "by" in following[:1]):
                by = next((n for n in range(at, len(phrase)) if phrase[n].text == "by"), None)
                left, right = (right if by == at + 1 else _side(phrase[by:]) if by else []), left
            if any(one.kind == "number" for one in right):
                right = [*right, *_recipient(phrase[at + 1 :])]
            verb = stem(term.text) + (" of" if following[:1] == ["of"] else "")
            is_negated = any(one.text in NEGATIONS for one in phrase)
            is_inflected = not is_negated and (
                is_participle(term.text) or term.text.endswith(("s", "ing"))
            )
            preposition = "".join(_PREPOSITIONS.intersection(following[:1]) - {"by"})
            yield Relation(frozenset(left), verb, frozenset(right), preposition, is_inflected)
        if content and (content[0].is_value or opening[0] in _SENTENCE_ENDS):
            subject = [term for term in content if term.is_value][:1]
        last = [term for term in content if term.is_value][-1:] or last


def _side(terms: Sequence[Term]) -> list[Term]:
    """The words next to a verb, up to and including the first value."""
    found: list[Term] = []
    for term in terms:
        # Ids side by side, such as a pid and its unit, name one thing.
        is_alias = (
            bool(found) and found[-1].kind == term.kind == "id" and found[-1].type != term.type
        )
        if len(found) == 4 or (found and found[-1].is_value and not is_alias):
            break
        found += _content([term])
    return found


def _recipient(terms: Sequence[Term]) -> list[Term]:
    """Who gets an amount, as "pricing" does in "sent 950 requests to pricing"."""
    rest = _content(list(dropwhile(lambda term: term.text != "to", terms)))
    return [term for term in rest[:1] if term.kind != "number"]


def _listed(phrases: Sequence[list[Term]], first: Term) -> list[Term]:
    """The rest of a list such as "17, 18 and 19"."""
    found = []
    for opening, *rest in phrases:
        if opening.text not in (",", "and") or [term.sort for term in rest] not in (
            [],
            [first.sort],
        ):
            break
        found += rest
    return found
