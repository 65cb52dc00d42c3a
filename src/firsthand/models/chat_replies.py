"""Reads a chat completion, in the shapes that servers give it."""

from typing import Any, NamedTuple

_MAX_REPLY = 20_000  # characters
_OUT_OF_ROOM = (
    "cut off while it reasoned; raise model.max_output_tokens or lower model.reasoning_effort"
)


class Completion(NamedTuple):
    dialect: int  # which of the requests the server took
    text: str  # without its reasoning
    calls: list[tuple[str, Any]]  # names, with arguments as the server gave them
    tokens: int | None
    problem: str | None  # it refused, or was cut off
    prompt_tokens: int | None = None
    from_ollama: bool = False

    @property
    def body(self) -> str:
        """With no schema to hold them, models wrap the object in words and fences."""
        start, end = self.text.find("{"), self.text.rfind("}")
        return self.text[start : end + 1] if 0 <= start < end else self.text

    @property
    def only_reasoned(self) -> bool:
        return self.problem == _OUT_OF_ROOM


def read(completion: Any, dialect: int) -> Completion:
    """The client checks no reply, so a malformed one raises as it is read."""
    choice = completion.choices[0]
    message, usage = choice.message, completion.usage
    parts = message.content or []
    parts = [{"text": parts}] if isinstance(parts, str) else parts
    whole = "".join(p["text"] for p in parts if p.get("type") in (None, "text", "output_text"))
    text = whole.rpartition("</think>")[2]
    text = "" if text.lstrip().startswith("<think>") else text
    text = text[:_MAX_REPLY].encode(errors="replace").decode()
    calls = [(str(c.function.name), c.function.arguments) for c in message.tool_calls or []]
    problem = None
    refused = message.refusal or any(part.get("type") == "refusal" for part in parts)
    if refused or choice.finish_reason == "content_filter":
        problem = "refused"
    elif choice.finish_reason == "length":
        problem = "cut off" if text.strip() or calls else _OUT_OF_ROOM
    return Completion(
        dialect,
        text,
        calls,
        max(0, int(usage.total_tokens)) if usage else None,
        problem,
        int(usage.prompt_tokens or 0) if usage else None,
        completion.system_fingerprint == "fp_ollama",
    )


def prompt_was_cut(said: Completion, sent: int, context: int | None) -> bool:
    """Ollama cuts a prompt that outgrows its context, and only its count of tokens shows that.

    `sent` is the messages' size in bytes, and `context` the size that config gives.
    """
    if not said.from_ollama or not (read := said.prompt_tokens):
        return False
    if sent > 7 * read:  # more than tokens hold, as when it drops a whole message
        return True
    # Its default sizes are powers of two. It cuts to the size, or to just over half of it.
    over = read - (1 << (read + 1).bit_length() - 1)
    return context is None and read > 2000 and (over <= 0 or (over <= 16 and sent > 4 * read))
