"""Finds names and numbers that the evidence holds, but in another role than a claim gives them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, permutations

from firsthand.claims.grammar import (
    FUNCTION_WORDS,
    Mention,
    ParsedText,
    Relation,
    Term,
    command_names,
    labelled_ids,
    parse,
)
from firsthand.claims.sources import Source
from firsthand.claims.tokenizer import Token, stem, tokenize, words
from firsthand.core.measurement import Measurement

_SIZE_OR_SHARE = re.compile(r"%|[kmgtp]?i?b(?:/s)?")
_MAX_VALUES = 300
# One tool's "used" is another's "shows at", so these tell apart only the numbers of one sentence.
_GENERIC_VERBS = frozenset(
    map(stem, ("use", "hold", "take", "show", "consume", "account", "spend"))
)
_DURATIONS = ("ms", "s", "min", "h", "day")
_JOINTS = (",", "of", "and", ";", ".", ":", "from", "to")


def misplaced(text: str, sources: Sequence[Source]) -> list[str]:
    """A short description of each misplaced name or number in `text`."""
    said = tokenize(text)
    prose = {at: source.sentence for at, source in enumerate(sources) if source.sentence}
    # Each value becomes a short sentence, so that one grammar reads prose and JSON.
    values = [
        (at, value, f"{value.subject} {value.name} {spelling}")
        for at, value in _relevant_values(said, sources)
        for spelling in dict.fromkeys([value.value, _exact(value.number, value.unit)])
        if spelling
    ]
    tokens = [tokenize(one) for one in [*prose.values(), *(sentence for *_, sentence in values)]]
    names = _command_names(tokens)
    ids = _unlabelled_ids(tokens, len(prose))
    ids |= {name: min(terms) for name, terms in names.items() if len(terms) == 1}

    evidence = [parse(sentence, ids, at) for at, sentence in prose.items()]
    mentions = [mention for parsed in evidence for mention in parsed.mentions]
    records = defaultdict[tuple[int, str], list[ParsedText]](list)
    for at, value, sentence in values:
        records[at, value.subject].append(parsed := parse(sentence, ids, at))
        if at in prose and value.number is not None:
            parsed.relations.clear()  # only in JSON may a number be a relation's other end
    for parts in records.values():
        evidence += parts
        mentions += _record_mentions(parts)

    claim = parse(text, ids)
    untyped = {v.value for s in sources if not s.sentence for v in s.values if not v.unit}
    return [
        *_wrong_units(said, tokens, strict=len(prose) == len(sources)),
        *_wrong_ids(said, names, mentions, untyped),
        *_ids_as_counts(said, tokens[: len(prose)], ids),
        *_wrong_subjects(claim, list(dict.fromkeys(mentions))),
        *_wrong_relations(claim, [one for parsed in evidence for one in parsed.relations]),
        *_wrong_directions(claim, evidence),
        *_wrong_order(claim, evidence),
    ]


def _relevant_values(
    said: Sequence[Token], sources: Sequence[Source]
) -> list[tuple[int, Measurement]]:
    """Of a large result, the values that hold the claim's numbers and names, then their records."""
    values = [(at, value) for at, source in enumerate(sources) for value in source.values]
    if len(values) <= _MAX_VALUES:
        return values
    wanted = {token.text for token in said if token.kind in ("number", "name")}
    held = [not wanted.isdisjoint(words(f"{v.subject} {v.value}")) for _, v in values]
    records = {(at, v.subject) for (at, v), is_held in zip(values, held, strict=True) if is_held}
    ranked = sorted(
        range(len(values)),
        key=lambda n: (not held[n], (values[n][0], values[n][1].subject) not in records),
    )
    return [values[n] for n in ranked[: max(_MAX_VALUES, sum(held))]]


def _exact(number: float | None, unit: str) -> str:
    return "" if number is None else f"{number:.15g}{'' if unit == '%' else ' '}{unit}".strip()


def _command_names(texts: Iterable[Sequence[Token]]) -> dict[str, set[Term]]:
    names = defaultdict[str, set[Term]](set)
    for tokens in texts:
        for name, term in command_names(tokens):
            names[name].add(term)
    return names


def _unlabelled_ids(texts: Sequence[Sequence[Token]], sentences: int) -> dict[str, Term]:
    """The numbers that the evidence's prose uses only as ids."""
    ids, counts = dict[str, Term](), set[str]()
    for number, tokens in enumerate(texts):
        labelled = dict(labelled_ids(tokens))
        ids |= {term.text: term for term in labelled.values()}
        if number < sentences:
            counts |= {t.text for at, t in enumerate(tokens) if at not in labelled and not t.unit}
    return {text: term for text, term in ids.items() if text not in counts}


def _record_mentions(parts: Sequence[ParsedText]) -> Iterator[Mention]:
    """A record's other ids, such as an order's payment, name the same thing as its subject."""
    mentions = [mention for parsed in parts for mention in parsed.mentions]
    by_type = defaultdict[str, set[Term]](set)
    for term, *_ in mentions:
        if term.kind == "id":
            by_type[term.type].add(term)
    ids = {min(terms) for terms in by_type.values() if len(terms) == 1}
    for term, subjects, context, source in mentions:
        others = ids - {term}
        yield Mention(term, subjects | others, context | {one.text for one in others}, source)


def _wrong_units(
    said: Sequence[Token], texts: Iterable[Sequence[Token]], strict: bool
) -> Iterator[str]:
    """JSON often leaves a unit out, so only `strict` requires it on both sides."""
    units = defaultdict[str, set[str]](set)
    for tokens in texts:
        for token in tokens:
            units[token.text].add(token.unit)

    def agree(claimed: str, known: str) -> bool:
        if claimed and known:
            return claimed == known
        is_needed = _SIZE_OR_SHARE.fullmatch(claimed or known) or claimed in _DURATIONS
        return not (strict and is_needed)

    for text, kind, unit in said:
        if kind == "number" and units[text] and not any(agree(unit, u) for u in units[text]):
            yield f"{text} {unit}" if unit else f"{text} without its unit"


def _wrong_ids(
    said: Sequence[Token],
    names: dict[str, set[Term]],
    mentions: Sequence[Mention],
    untyped: set[str],
) -> Iterator[str]:
    """A count given as a pid, or one process's pid with another's name.

    `untyped` are numbers in JSON, which may be ids, as 17 is in {"pid": 42, "blocks": 17}.
    """
    known = {mention.term for mention in mentions if mention.term.kind == "id"}
    types = {term.type for term in known}
    for _, term in labelled_ids(said):
        if term not in known and term.type in types and term.text not in untyped:
            yield f"{term.type} {term.text}"
    for name, term in command_names(said):
        if name in names and term not in names[name]:
            yield f"{term.type} {term.text} is {name}"


def _ids_as_counts(
    said: Sequence[Token], prose: Sequence[Sequence[Token]], ids: dict[str, Term]
) -> Iterator[str]:
    """A pid or a port where the evidence has a count, as in "493 processes" or "up from 493"."""

    def places(tokens: Sequence[Token]) -> Iterator[tuple[str, tuple[str, str]]]:
        labelled = dict(labelled_ids(tokens))
        for at, token in enumerate(tokens):
            if token.kind == "number" and not token.unit and at not in labelled:
                yield from (
                    (token.text, ("", t.text))
                    for t in tokens[at + 1 : at + 2]
                    if t.kind == "word" and t.text not in FUNCTION_WORDS
                )
                yield from (
                    (token.text, (t.text, ""))
                    for t in tokens[at - 1 : at]
                    if t.text in ("from", "had", "has", "its")
                )

    counted = {place for tokens in prose for _, place in places(tokens)}
    for number, place in places(said):
        if number in ids and place in counted:
            yield f"{number} as a count"


def _wrong_subjects(claim: ParsedText, mentions: Sequence[Mention]) -> Iterator[str]:
    """A value is misplaced if it is another subject's, or another value fits its words better."""
    for said in claim.mentions:
        same = [one for one in mentions if one.term.text == said.term.text]
        if said.term.type:
            same = [one for one in same if one.term == said.term] or same
        own = [one for one in same if not _has_other_subject(said, one)]
        if same and not own:
            yield f"{said.term.text} for {' and '.join(sorted(s.text for s in said.subjects))}"
        elif said.term.kind == "number":
            better = [_better_fit(said, one, mentions) for one in own[:_MAX_VALUES]]
            if better and all(better):
                yield f"{said.term.text} in the place of {better[0]}"


def _has_other_subject(said: Mention, own: Mention) -> bool:
    for kind in {subject.type for subject in said.subjects}:
        claimed = {subject for subject in said.subjects if subject.type == kind}
        actual = {subject for subject in own.subjects if subject.type == kind}
        # "The core dump on /srv" names the file by what it is and where.
        is_described = bool((said.context & own.context) - _GENERIC_VERBS) and any(
            one.text.startswith(f"{folder.text.rstrip('/')}/")
            for one in actual
            for folder in claimed
        )
        if actual and not claimed & actual and not is_described:
            return True
    return False


def _better_fit(said: Mention, own: Mention, mentions: Sequence[Mention]) -> str | None:
    """A value of the same type that matches all the words that this one matches, and more."""
    types = {own.term.sort, said.term.sort} if said.term.type else {own.term.sort}
    for other in mentions:
        if other.term.sort not in types or other.term.text == own.term.text:
            continue
        context = said.context if other.source == own.source else said.context - _GENERIC_VERBS
        if context & other.context > context & own.context:
            return other.term.text
    return None


def _ends(terms: Iterable[Term]) -> set[str]:
    """The ids and bare numbers on one side of a relation."""
    return {t.text for t in terms if t.kind == "id" or (t.kind == "number" and not t.type)}


def _wrong_relations(claim: ParsedText, relations: Sequence[Relation]) -> Iterator[str]:
    for said in claim.relations:
        known = [one for one in relations if one.verb == said.verb]
        if (
            _is_reversed(said, known)
            or _joins_other_ends(said, known)
            or _has_other_id(said, known)
        ):
            left, right = (
                " ".join(sorted(t.text for t in side)) for side in (said.actors, said.objects)
            )
            yield f"{left} {said.verb} {right}".strip() + " (check who does what to whom)"


def _is_reversed(said: Relation, known: Sequence[Relation]) -> bool:
    agrees = is_opposite = False
    for one in known:
        # "90 connections to web-1" doesn't reverse "web-1 connections 90".
        with_numbers = one.preposition == said.preposition
        actors, objects = _sides(said, with_numbers)
        left, right = _sides(one, with_numbers)
        agrees |= bool(actors & left and objects & right)
        is_opposite |= bool(actors & right and objects & left)
    return is_opposite and not agrees


def _sides(relation: Relation, with_numbers: bool) -> tuple[set[str], set[str]]:
    left, right = (
        {stem(t.text) for t in side if t.kind != "number" or (with_numbers and not t.type)}
        for side in (relation.actors, relation.objects)
    )
    return left - right, right - left


def _joins_other_ends(said: Relation, known: Sequence[Relation]) -> bool:
    """Where the evidence relates things of one type, a claim must keep to its pairs."""
    pairs = [(_ends(one.actors), _ends(one.objects)) for one in known]
    peers = {
        end.text
        for one in known
        for left in one.actors
        for right in one.objects
        if left.sort == right.sort and _ends([left])
        for end in (left, right)
    }
    actors, objects = _ends(said.actors) & peers, _ends(said.objects) & peers
    if not actors | objects:
        return False
    wanted = [{one} for one in objects] or [set()]
    return not all(any(actors <= left and one <= right for left, right in pairs) for one in wanted)


def _has_other_id(said: Relation, known: Sequence[Relation]) -> bool:
    """As in "the kernel killed pid 7", where the evidence has it kill another process."""
    if not said.is_inflected or said.verb in _GENERIC_VERBS:
        return False
    involved = {term for one in known for term in one.actors | one.objects}
    return any(
        term.kind == "id" and term.type != "/" and term not in involved and term.sort == other.sort
        for one in known
        for claimed, actual in ((said.actors, one.actors), (said.objects, one.objects))
        for term in claimed
        for other in actual
    )


def _wrong_directions(claim: ParsedText, evidence: Sequence[ParsedText]) -> Iterator[str]:
    known = {(way, term.text) for parsed in evidence for way, term in parsed.directions}
    origins = {term for parsed in evidence for way, term in parsed.directions if way == "from"}
    for way, term in claim.directions:
        if (way, term.text) in known:
            continue
        is_opposite = ("to" if way == "from" else "from", term.text) in known
        has_other_origin = any(one.sort == term.sort for one in origins) and term.kind == "number"
        if is_opposite or (way == "from" and has_other_origin):
            yield f"{way} {term.text}"
    # With no "from" in the evidence, as in a series of samples, the earlier one is the origin.
    for (way, start), (next_way, end) in pairwise(claim.directions):
        if (way, next_way) == ("from", "to") and ("from", start.text) not in known:
            orders = [
                parsed.terms.index(start) <= parsed.terms.index(end)
                for parsed in evidence
                if start in parsed.terms and end in parsed.terms
            ]
            if start.kind == "number" and orders and not any(orders):
                yield f"from {start.text} to {end.text}"


def _wrong_order(claim: ParsedText, evidence: Sequence[ParsedText]) -> Iterator[str]:
    """As in "4096 of 3879", a reversed series, or "after" where the evidence has "before"."""
    said, own = ({t.text for one in texts for t in one.terms} for texts in ([claim], evidence))
    for word, opposite in permutations(("before", "after")):
        if word in said - own and opposite in own - said:
            yield word
    known = {pair for parsed in evidence for pair in _neighbours(parsed)}
    for first, joint, second in _neighbours(claim):
        if (second, joint, first) in known and (first, joint, second) not in known:
            yield f"{first} before {second}"


def _neighbours(parsed: ParsedText) -> Iterator[tuple[str, str, str]]:
    terms = [term for term in parsed.terms if term.kind != "grammar" or term.text in _JOINTS]
    for first, joint, second in zip(terms, terms[1:], terms[2:], strict=False):
        if first.kind == second.kind == "number" and joint.text in (",", "of"):
            yield first.text, joint.text, second.text
