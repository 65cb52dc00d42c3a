"""Text claims: a sentence may use only its evidence's words, in the roles that they have there."""

from collections.abc import Sequence

from firsthand.claims.roles import misplaced
from firsthand.claims.sources import Source
from firsthand.claims.tokenizer import Token, tokenize, words
from firsthand.claims.vocabulary import Vocabulary


def check_text(text: str, sources: Sequence[Source], vocabulary: Vocabulary | None) -> list[str]:
    """What `text` says and its sources don't. Empty if the claim holds.

    Args:
        text: The claim.
        sources: The evidence that it cites.
        vocabulary: The words allowed besides the sources'. With None any word is, and only
            numbers and names are checked.
    """
    known = " ".join(source.words for source in sources)
    exact, allowed = set(words(known)), vocabulary and vocabulary.plus(known)

    def is_unknown(token: Token) -> bool:
        if token.kind in ("number", "name"):
            return token.text not in exact and not (allowed and token.text in allowed)
        if not allowed or token.kind == "punctuation":
            return False
        is_decoration = token.kind == "sign" and token.text.isascii() and token.text not in "$%"
        return token.text not in allowed and (allowed.inflected or not is_decoration)

    unknown = [token.text for token in tokenize(text) if is_unknown(token)]
    return list(dict.fromkeys(unknown or misplaced(text, sources)))


def is_quotation(text: str, sentence: str) -> bool:
    """Whether `text` is the whole of `sentence`, however it spells its numbers and units."""
    said, known = (
        [t for t in tokenize(s.strip(" .")) if t.kind != "unit"] for s in (text, sentence)
    )
    return said == known
