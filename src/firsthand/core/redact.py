"""The one place where secrets are removed, before history, log or model."""

import re

MASK = "[redacted]"

_NAME = (
    r"(?:passw(?:or)?d|passphrase|pwd|secret|token|credentials?"
    r"|(?:api|access|private|account)[_-]?key)"
)
_VALUE = r"""(?!\[redacted\])(?:\\"[^"\n]*?\\"|"[^"\n]*"|'[^'\n]*'|[^\s"'&\0]+(?<!\)))"""
_SECRET_NAME = re.compile(rf"(?i)(?:{_NAME}(?:[_-]key(?:[_-]base)?)?|authorization|cookie)$")

# Each rule has words that it can't match without, since looking for those is far cheaper.
_NAME_HINTS = ("pass", "pwd", "secret", "token", "key", "credential")
_TOKEN_HINTS = [
    "k_live",
    "k_test",
    "whsec_",
    "sk-",
    "akia",
    "asia",
    "ghp_",
    "gho_",
    "ghs_",
    "_pat_",
    "glpat-",
    "xox",
    "eyj",
]
_RULES = [
    (hints, re.compile(pattern))
    for hints, pattern in [
        (
            ("private key",),
            r"(?s)(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----).*?(?:-----END [A-Z ]+-----|\Z)",
        ),
        (
            ("authorization", "cookie"),
            r"""(?i)((?:authorization|cookie)\\?["']?[:=] *\\?["']?)[^\n"'\\]+""",
        ),
        (("bearer",), r"(?i)(\bbearer )[\w.~+/=-]{8,}"),
        (("://",), r"(://[^\s/:@]{0,128}:)[^\s/]{1,256}(?=@)"),
        (_NAME_HINTS, rf"""(?i)((?<!/){_NAME}(?:[_-]key(?:[_-]base)?)?\\?["']? ?[:=] ?){_VALUE}"""),
        (_NAME_HINTS, rf"(?i)((?<!\S)--?[\w.-]{{0,40}}(?:{_NAME}|pass) +)(?!-){_VALUE}"),
        (("password", "identified"), r"(?i)(\b(?:password|identified by) )'[^'\n]*'"),
        (("mysql", "mariadb"), r"(\b(?:mysql|mariadb)[^\n]{0,200}? -p)\S+"),
        (("redis-cli", "sshpass"), r"(\bredis-cli[^\n]{0,200}? -a |\bsshpass -p ?)\S+"),
        (("curl",), r"(\bcurl[^\n]{0,200}? (?:-u|--user) [^\s:]{1,128}:)\S+"),
        (("hooks.slack",), r"(hooks\.slack\.com/services/)[\w/]+"),
        (
            _TOKEN_HINTS,
            r"()(?<![\w-])(?:[sr]k_(?:live|test)_\w{8,}|whsec_\w{8,}|sk-[\w-]{16,}|A[KS]IA[A-Z0-9]{16}"
            r"|gh[pos]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}"
            r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
        ),
    ]
]


def redact(text: str) -> str:
    lowered = text.lower()
    for hints, rule in _RULES:
        if any(hint in lowered for hint in hints):
            text = rule.sub(rf"\1{MASK}", text)
    return text


def names_secret(key: str) -> bool:
    return _SECRET_NAME.search(key) is not None


def redact_pairs(pairs: dict[str, str]) -> dict[str, str]:
    return {key: MASK if names_secret(key) else redact(text) for key, text in pairs.items()}


def join_arguments(arguments: list[str]) -> str:
    """A command line as text. A secret with spaces is one argument, and must go as a whole."""
    shown = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        name, equals, _ = argument.partition("=")
        if equals and " " not in name and _SECRET_NAME.search(name):
            shown.append(f"{name}={MASK}")
        elif before.startswith("-") and _SECRET_NAME.search(before) and "=" not in before:
            shown.append(argument if argument.startswith("-") else MASK)
        else:
            shown.append(argument)
    return " ".join(" ".join(shown).split())
