"""How a model's tokens are shared between a prompt, its reasoning and its answer."""

ANSWER_TOKENS = 1500  # enough for any answer, with no reasoning before it


def estimate(text: str) -> int:
    """An upper one, since no server's tokenizer is at hand."""
    return len(text.encode(errors="replace")) // 2


def output_limit(wanted: int, left: int) -> int:
    """What is `left` of a budget caps the room for reasoning, but not that for the answer."""
    return min(wanted, max(left, ANSWER_TOKENS))


def prompt_limit(context: int, output: int) -> int:
    return context - min(output, context // 4)
