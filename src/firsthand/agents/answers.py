"""A user's answer, and whether it is a plain yes or no."""

import json
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field

from firsthand.actions import signing
from firsthand.actions.request import Name
from firsthand.claims.tokenizer import fold
from firsthand.core.redact import redact
from firsthand.core.value import Setting


def users_text(most: int) -> AfterValidator:
    """For a field that holds a person's own words."""

    def check(text: str) -> str:
        text = text.strip()
        if not 0 < len(text) <= most:
            raise ValueError(f"give 1 to {most:,} characters")
        return redact(text.encode(errors="replace").decode())[:most]  # masks lengthen it

    return AfterValidator(check)


class Answer(Setting):
    """The JSON of an `answer` signal."""

    question: str
    text: Annotated[str, users_text(1000)]
    by: Name
    id: str = Field(default="", max_length=64)  # the sender's own, to find its answer by
    signature: str = Field(default="", max_length=200, exclude_if=lambda signature: not signature)

    def to_send(self, run: str, private_key: bytes | None) -> dict[str, object]:
        fields = self.model_dump()
        if private_key:
            fields["signature"] = signing.sign(private_key, signed_text(run, fields))
        return fields


def signed_text(run: str, fields: Mapping[str, object]) -> bytes:
    """Of the fields as they were sent. A question's id is another in each run of a task."""
    parts = ["firsthand/1", "answer", run, *(fields[name] for name in ("question", "by", "text"))]
    return json.dumps(parts, separators=(",", ":")).encode()


def _only(words: str) -> re.Pattern[str]:
    """Nothing polite may lead, since "please confirm" asks and doesn't agree."""
    polite = "please|thanks|thank you|谢谢您|谢谢你|谢谢|麻烦了|请|吧|啊|呀|(?<!对)了|的"
    return re.compile(rf"(?>(?:{words})(?![a-z]) ?)(?>(?:{words}|{polite})(?![a-z]) ?)*")


_YES = _only(
    "yes|yeah|yep|y|okay|ok|sure|i confirm|confirmed|confirm|i agree|agreed|agree|please do"
    "|(?:please )?(?:go ahead|do it|proceed|refund it|refund me)|sounds good"
    "|(?:that's |that is )(?:correct|right|fine)|correct"
    "|没问题|没错|我确认|我同意|确认|确定|同意|可以|是|对|好|行|请?退款|退吧"
)
_NO = _only(
    "nope|no|n|cancel|stop|don't|do not|i decline|decline"
    "|不同意|不需要|不可以|不要|不用|不是|不行|不对|不退|取消|算了|否|不"
)


def agreement(text: str) -> bool | None:
    """None for anything more, since "yes, but only half" agrees to nothing that was asked."""
    text = re.sub(
        r'[\s,.!"~\u3001\u3002\U0001f44d\U0001f44c\U0001f64f\U0001f60a]+', " ", fold(text)
    ).strip(" '")
    return True if _YES.fullmatch(text) else False if _NO.fullmatch(text) else None
