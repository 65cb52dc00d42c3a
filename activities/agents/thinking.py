"""Asks the planner or a critic: by tool calls, or by constrained JSON where a server has none."""

import json
from typing import Any

from temporalio import activity

from firsthand.actions.interface import Failure
from firsthand.activities.agents.messages import ThinkInput
from firsthand.agents.evidence import Call, compact, storable
from firsthand.agents.runtime.needs import Prompt, Thought
from firsthand.config.environment import ModelAccess
from firsthand.core.redact import redact
from firsthand.diagnosis.prompts import object_schema
from firsthand.models import chat


class ThinkActivities:
    def __init__(self, access: ModelAccess | None) -> None:
        self._model = chat.Model(access)

    @activity.defn(name="firsthand.agent.think")
    async def think(self, given: ThinkInput) -> Thought:
        prompt = given.prompt
        native = _with_tools(prompt) if prompt.tools and prompt.tool_calls else []
        try:
            said = await self._model.complete(
                given.key, [*native, *_as_json(prompt)], prompt.seconds
            )
        except chat.NoAnswer as error:
            return Thought(
                failure=Failure.TRANSIENT if error.retry else Failure.REFUSED,
                message=str(error),
                tokens=prompt.cost if error.sent else 0,
                retry_after=error.delay,
            )
        tokens = chat.tokens_spent(said, prompt.cost, prompt.max_tokens)
        if said.only_reasoned:  # which says nothing of the planner, or of the server's tool calls
            return Thought(failure=Failure.REFUSED, message=f"it was {said.problem}", tokens=tokens)
        if not prompt.tools:
            problem = f"its reply was {said.problem}" if said.problem else ""
            return Thought(text=redact(said.body), tokens=tokens, message=problem)
        # A server that ignores `tools` answers in prose, and is asked for JSON from then on.
        tool_calls = said.dialect < len(native) and bool(said.calls)
        return Thought(tokens=tokens, tool_calls=tool_calls, **_proposal(said))


def _messages(system: str, prompt: Prompt) -> list[Any]:
    return [{"role": "system", "content": system}, {"role": "user", "content": prompt.user}]


def _with_tools(prompt: Prompt) -> list[Any]:
    tools = [{"type": "function", "function": offer.model_dump()} for offer in prompt.tools]
    request = {"messages": _messages(prompt.system, prompt), "tools": tools}
    strict = {"tool_choice": "required", "parallel_tool_calls": False}
    return [request | extra | {"max_tokens": prompt.max_tokens} for extra in (strict, {})]


def _as_json(prompt: Prompt) -> list[Any]:
    system, form = prompt.system, prompt.form
    if prompt.tools:
        # Some servers enforce a schema but never show it to the model.
        system += '\nAnswer with one JSON object: {"call": {"tool": NAME, "arguments": {...}}}.'
        system += " The tools:"
        for offer in prompt.tools:
            system += (
                f"\n{offer.name}: {offer.description} {compact(offer.parameters['properties'])}"
            )
        calls = [
            object_schema(tool={"type": "string", "const": offer.name}, arguments=offer.parameters)
            for offer in prompt.tools
        ]
        form = object_schema(call={"anyOf": calls})  # OpenAI refuses anyOf at the root
    return chat.as_json(_messages(system, prompt), form, prompt.max_tokens, strict=False)


def _proposal(said: chat.Completion) -> dict[str, Any]:
    try:
        if said.calls:
            name, args = said.calls[0]
        else:
            whole = json.loads(said.body)
            whole = whole.get(
                "call", whole
            )  # with no schema to hold it, a model may leave that out
            name, args = whole.get("tool") or whole["name"], whole.get("arguments")
        args = json.loads(args or "{}") if isinstance(args, str) else {} if args is None else args
        call = Call(**storable({"tool": name, "args": args}, by_name=False))
    except (ValueError, LookupError, AttributeError, RecursionError):
        fault = "Its arguments are no JSON object." if said.calls else "The reply calls no tool."
        text = " ".join(map(str, said.calls[0])) if said.calls else said.text
        return {
            "text": redact(text[:2000].encode(errors="replace").decode()),
            "message": f"The reply was {said.problem}." if said.problem else fault,
        }
    several = f"Only the first of {len(said.calls)} calls was taken." if said.calls[1:] else ""
    return {"call": call, "message": several}
