"""Handles Ctrl-C, crashes and closed output, and tunes the garbage collector.

It is loaded before all else, so it imports little.
"""

import gc
import io
import os
import signal
import sys
from typing import Any, NoReturn, TextIO

_OUTPUT_LOST = 120  # as Python itself exits when it can't flush
_CRASHED = os.EX_SOFTWARE
_SHOW_CURSOR = b"\x1b[?25h"


def end(number: int, frame: object = None) -> NoReturn:
    """With no unwinding: that would tear Python down under native threads that are at work."""
    if os.isatty(2) and os.environ.get("TERM") != "dumb":
        os.write(2, _SHOW_CURSOR)  # the spinner hides it
    os._exit(128 + number)


def crash(error: BaseException) -> NoReturn:
    """Python would exit with 1, which is FAILED's code, though a refund may yet be paid."""
    try:
        import json
        import traceback

        from firsthand.core.redact import redact
        from firsthand.core.text import one_line

        place = traceback.extract_tb(error.__traceback__)[-1]
        message = (
            f"It crashed at {os.path.basename(place.filename)}:{place.lineno} "
            f"({one_line(redact(repr(error)))}). This is no result: `firsthand runs` lists what "
            "was started. FIRSTHAND_TRACEBACK=1 shows more."
        )
        if os.environ.get("FIRSTHAND_TRACEBACK"):
            print(redact("".join(traceback.format_exception(error))), file=sys.stderr)
        print(f"firsthand: {message}", file=sys.stderr, flush=True)
        if "--json" in sys.argv:
            print(json.dumps({"error": message}), flush=True)
    finally:
        os._exit(_CRASHED)


def end_on_interrupt() -> None:
    """A KeyboardInterrupt is a traceback during an import, and is lost in a finaliser."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, end)


def settle() -> None:
    """For a process that lasts, once it has made its imports."""
    gc.set_threshold(2000)  # a command's start wants few collections, but this would swell
    gc.collect()
    gc.freeze()  # or each full collection would walk every module, and stall the event loop


class _SafeStream(io.FileIO):
    """Drops what can't be written, so that a reader who leaves cuts no run short."""

    fault: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.fault = error
            return len(data)


def _guarded(stream: TextIO | None, errors: str) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):  # None, if it was closed from the start
        return stream or open(os.devnull, "w", errors=errors)
    return io.TextIOWrapper(
        io.BufferedWriter(_SafeStream(stream.fileno(), "w", closefd=False)),
        stream.encoding,
        errors,
        line_buffering=stream.line_buffering or stream.write_through,
    )


def guard_output() -> None:
    sys.stdout = _guarded(sys.stdout, "replace")  # a name must not cost the report in any locale
    sys.stderr = _guarded(sys.stderr, "backslashreplace")


def flush_output() -> None:
    """A reader such as `head` has had what it wanted, but a full disk has lost the report."""
    sys.stdout.flush()
    fault = getattr(getattr(sys.stdout.buffer, "raw", None), "fault", None)
    if fault and not isinstance(fault, BrokenPipeError):
        print(f"firsthand: Can't write the output: {fault.strerror}.", file=sys.stderr)
        sys.exit(_OUTPUT_LOST)
