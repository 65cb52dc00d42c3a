from enum import Enum
from typing import NoReturn


class Verdict(Enum):
    """The answer of a check. It has no truth value, so UNKNOWN can't pass for either other."""

    PASS = "PASS"
    FAIL = "FAIL"
    UNKNOWN = "UNKNOWN"

    def __bool__(self) -> NoReturn:
        raise TypeError("A Verdict has three values. Compare it: `verdict is Verdict.PASS`.")

    @classmethod
    def all(cls, *verdicts: "Verdict") -> "Verdict":
        """FAIL if any fails, PASS if all pass. No checks at all prove nothing."""
        if cls.FAIL in verdicts:
            return cls.FAIL
        return cls.UNKNOWN if cls.UNKNOWN in verdicts or not verdicts else cls.PASS
