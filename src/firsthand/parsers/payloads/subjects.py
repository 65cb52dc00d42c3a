"""Which of a plain alert's other keys say what it is about.

They tell two alerts apart, so none may change between an alert's repeats and its resolve.
"""

import re
from typing import Any

from firsthand.core.text import words_of
from firsthand.parsers.payloads.plain import LOOSE, READ, folded
from firsthand.parsers.payloads.values import Item, text_of

_OWN = {
    *READ, *LOOSE["labels"], *LOOSE["annotations"], "name", "host", "instance", "machine", "server",
    "node", "nodename", "fallbackhost", "groupname", "expression", "labels", "label",
}  # fmt: skip
_SUBJECT = re.compile(
    r"(?:mount(?:point|path)?|filesystem|fs|disk|volume|partition|drive|device|dir(?:ectory)?|file"
    r"|folder|interface|nic|service|unit|process|program|app(?:lication)?|container|pod|job|task"
    r"|queue|topic|database|db|table|check|monitor|sensor|trigger|rule|target|endpoint|site|domain"
    r"|resource|object|entity|component|metric|series|subject|instance|tenant|customer|cluster)"
    r"(?:name|id|key|path|url)?|url|itemkey|itemname"
)
_NUMBERED = re.compile(r"\w*(?:port|id|shard|core|partition)")
# Words in the keys of what a sender measures, grades, dates, explains or signs.
_CHANGES = re.compile(
    r"\b(?:values?|current|last|previous|prev|old|new|actual|observed|reading|usage|used|free"
    r"|threshold|limit|count|times?|timestamp|ts|date|datetime|at|since|duration|age|attempts?"
    r"|\w*severity|priority|level|urgency|colou?r|\w*status|\w*state|type|action|event|trend|code"
    r"|reason|error|result|text|body|details?|info|notes?|comment|opdata|ack\w*|by|author"
    r"|id|uuid|uid|key|token|secret|password|signature|nonce|link|url|runbook|dashboard|image"
    r"|source|sender|from|to|sendto|receiver|channel|team|owner|assignee|version|resol\w+"
    r"|recover\w*|remarks?|phase|stage|condition|transition|sev|trace|span|request|user|operator)\b"
)
# One that tells a state or a reading.
_MAIL_SUBJECT = re.compile(
    r"(?i)(?<![\w/.-])(?:problem|resolved|recover\w*|ok|up|down|firing|alert\w*|alarm|warning"
    r"|critical|cleared)(?![\w/.-])|\d ?%|\d\.\d+(?: |$)|\d:\d\d\b"
)
_READING = re.compile(r"[-+<>~]?[\d.,]+ ?(?:%|[A-Za-z/]{0,5})")
# In ASCII, because a Chinese sentence has no spaces either.
_NAME = re.compile(r"(?![\d:.TZ+-]+$|[\da-fA-F-]{16,}$|(?:\d+[dhms])+$)[!-$&-~]{1,200}")


def subject_of(item: Item) -> dict[str, str]:
    found = {}
    for key, value in item.items():
        name = folded(key)
        if name in LOOSE["labels"] and name not in item and isinstance(value, str | int | float):
            found[name] = text_of(value)  # as in "mount_point"
        elif name not in _OWN and key == key.lower() and _names_it(key, value):
            found[text_of(key)] = text_of(value)
    if _MAIL_SUBJECT.search(str(item.get("subject", ""))):
        found.pop("subject", None)
    return {name: value for name, value in found.items() if name not in item["labels"]}


def _names_it(key: str, value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    name, text = folded(key), text_of(value)
    is_known = bool(_SUBJECT.fullmatch(name))
    if _READING.fullmatch(text):
        is_numbered = bool(_NUMBERED.fullmatch(name)) and (is_known or not name.endswith("id"))
        return text.isdecimal() and is_numbered
    if name == "url":  # a link to the event differs each time
        return "?" not in text and not re.search(r"/[\da-f-]{3,}/?$", text)
    return is_known or bool(_NAME.fullmatch(text) and not _CHANGES.search(words_of(key)))
