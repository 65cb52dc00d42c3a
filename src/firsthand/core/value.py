from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """A frozen value that may travel through Temporal.

    Unknown fields are ignored, so that an older worker can read what a newer one wrote.
    """

    model_config = ConfigDict(frozen=True)


class Setting(Value):
    """A pydantic model for what people write, which refuses an unknown key.

    Example:
        class ChatSettings(Setting):
            chat_url: str
    """

    model_config = ConfigDict(extra="forbid")


class Keyed(Value):
    """An activity's input."""

    key: str  # from the request and the step, never from the run or the attempt
