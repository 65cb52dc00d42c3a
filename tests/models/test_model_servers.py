"""Explanations and agents on each kind of server, through the real client and real workflows."""

import json
from functools import partial

import pytest
from temporalio.exceptions import ApplicationError

from firsthand import Alert, Budget, FirsthandPlugin, Settings
from firsthand.activities.diagnosis.messages import AskInput
from firsthand.activities.diagnosis.model import ModelActivities
from firsthand.agents import Agent, Call, Condition, Judgement, ModelCritic, Tool
from firsthand.cli import doctor_checks
from firsthand.config.environment import ModelAccess
from firsthand.diagnosis import prompts
from firsthand.models.chat_replies import Completion, prompt_was_cut
from support import scenes
from support.episodes import Episode
from support.helpdesk import refunded, say, steps
from support.model_server import Http, honest
from support.model_stand_ins import (
    InParts,
    JsonObjectOnly,
    LlamaCpp,
    NoUsage,
    Ollama,
    OpenAi,
    StandIn,
    Vllm,
    schema,
    size,
)
from support.temporal import diagnose

SERVERS = {
    "OpenAI": partial(OpenAi, reasoning=2000),
    "vLLM": partial(Vllm, reasoning=2000),
    "vLLM with a small context": partial(Vllm, context=4096),
    "Ollama": Ollama,
    "llama.cpp": partial(LlamaCpp, context=4096),
    "only json_object": JsonObjectOnly,
    "only json_object, said with a 500": partial(JsonObjectOnly, status=500),
    "content in parts": InParts,
    "no usage": NoUsage,
}


@pytest.fixture
def explain(address, tmp_path):
    folder = str(scenes.record(tmp_path / "recording", scenes.hog_scene()))

    async def run(budget=None, **model):
        plugin = FirsthandPlugin(Settings(model=model))
        return (await diagnose(address, plugin, recording=folder, budget=budget or Budget())).model

    return run


async def staffed(desk, server, agents=(), **settings):
    desk.enter_context(server)
    await desk.open({"roles": ["agents", "payments"], "agents": agents}, **settings)
    return server


@pytest.mark.parametrize("name", SERVERS)
async def test_an_explanation_needs_no_setting(explain, name):
    with SERVERS[name]() as server:
        assert (await explain()).status == "verified"
    [limit], [request] = server.limits, server.requests
    assert limit and bool(schema(request)) != name.startswith("only")


@pytest.mark.parametrize("name", SERVERS)
async def test_the_refund_agent_needs_no_setting(desk, name):
    server = await staffed(desk, SERVERS[name](*steps(), say()))
    report = await desk.ticket()
    assert (report.status, report.reply_by, refunded()) == ("SUCCEEDED", "model", {"O-1001": 12000})
    assert all(server.limits) and report.spent.tokens <= report.budget.max_tokens


async def test_an_answer_is_found_after_long_reasoning_in_its_text(explain):
    with LlamaCpp(reasoning=6000):
        assert (await explain()).status == "verified"


async def test_a_reasoning_model_has_room_to_classify(address):
    with OpenAi(reasoning=2000) as server:
        report = await diagnose(address, alert=Alert(name="Odd", host="elsewhere.invalid"))
    assert (report.kind, report.classified_by, len(server.refused)) == ("cpu", "model", 1)


async def test_with_no_reasoning_openai_takes_tool_calls(desk):
    server = await staffed(desk, OpenAi(*steps(), say()), model={"reasoning_effort": "none"})
    assert (await desk.ticket()).status == "SUCCEEDED"
    assert all("tools" in request for request in server.requests) and len(server.refused) == 1


async def test_a_500_is_retried_in_the_same_dialect(explain, model):
    model.script = [Http(500), honest]
    assert (await explain()).status == "verified"
    assert model.requests[0] == model.requests[1] and schema(model.requests[1])


async def test_a_500_does_not_cost_an_agent_its_tool_calls(desk):
    server = await staffed(desk, StandIn(500, *steps(), say()))
    assert (await desk.ticket()).status == "SUCCEEDED"
    assert {request.get("tool_choice") for request in server.requests} == {"required"}


async def test_a_server_that_refuses_with_a_bare_500_needs_the_setting(explain):
    with JsonObjectOnly(status=500, message="Internal Server Error"):
        assert "model.response_format" in (await explain(Budget(max_retries=0))).detail
        assert (await explain(response_format="json_object")).status == "verified"


@pytest.mark.parametrize(
    ("server", "settings", "status", "fix"),
    [
        (OpenAi, {}, "ok", "answers"),
        (OpenAi, {"reasoning_effort": "minimal"}, "failed", "model.reasoning_effort"),
        (partial(OpenAi, reasoning=9000), {}, "limited", "raise model.max_output_tokens"),
        (partial(LlamaCpp, reasoning=9000), {}, "limited", "raise model.max_output_tokens"),
        (partial(Vllm, context=1024), {}, "failed", "model.context_tokens"),
        (Ollama, {}, "limited", "model.context_tokens"),
        (Ollama, {"context_tokens": 4096}, "ok", "answers"),
    ],
)
async def test_doctor_names_the_setting_to_change(server, settings, status, fix):
    with server():
        check = await doctor_checks.model(Settings(model=settings))
    assert check.status == status and fix in check.detail


async def test_reasoning_that_leaves_no_answer_names_the_fix(explain, desk):
    await staffed(desk, OpenAi(*steps(), reasoning=9000))
    note, report = await explain(), await desk.ticket()
    assert (note.status, report.status) == ("dropped", "UNKNOWN")
    assert all("raise model.max_output_tokens" in text for text in (note.detail, report.reason))
    assert note.tokens > 16_000 and report.spent.tokens > 8000


async def test_the_output_limit_gives_way_to_a_small_budget(explain, desk):
    server = await staffed(desk, OpenAi(*steps(), reasoning=2000))
    note = await explain(Budget(max_tokens=4000))
    assert note.status == "verified" and 2100 < server.limits[0] < 4000
    report = await desk.ticket(max_tokens=7500)
    assert report.status == "BUDGET_EXHAUSTED" and 5000 < report.spent.tokens <= 7500


def long_question(**retry):
    found = scenes.findings("cpu", *scenes.hog_scene())
    more = [
        found.evidence[0].model_copy(
            update={"id": f"E{n}", "content": "磁盘 sda1 is 97% full. " * 9}
        )
        for n in range(100, 160)
    ]
    context = (*found.context, *(evidence.id for evidence in more))
    found = found.model_copy(update={"evidence": (*found.evidence, *more), "context": context})
    question = prompts.explanation(Alert(name="HighCPU"), found, 8000)
    return AskInput(key="k", question=question, seconds=30, **retry)


async def ask(wanted, **model):
    settings = Settings(model=model)
    return await ModelActivities(ModelAccess.from_environment(settings.model), settings.limits).ask(
        wanted
    )


@pytest.mark.parametrize("retry", [{}, {"earlier": "x " * 9000, "faults": ["Be brief."]}])
async def test_an_explanation_is_fitted_to_the_context(retry):
    with Ollama() as server:
        reply = await ask(long_question(**retry), context_tokens=4096)
    assert json.loads(reply.text)["cause"] == "H1"
    assert server.limits[0] >= 1000 and size(server.requests[0]) + server.limits[0] <= 4096


async def test_an_answer_to_a_prompt_that_ollama_cut_is_not_used():
    with Ollama(context=2048), pytest.raises(ApplicationError, match=r"cut.*model\.context_tokens"):
        await ask(long_question())


@pytest.mark.parametrize(
    ("read", "sent", "context", "cut"),
    [
        (4096, 13_000, None, True),
        (2050, 13_000, None, True),
        (300, 13_000, 8192, True),
        (2050, 6500, None, False),
        (4200, 13_000, None, False),
        (1024, 3000, None, False),
        (4096, 13_000, 8192, False),
    ],
)
def test_ollamas_count_shows_a_cut(read, sent, context, cut):
    said = Completion(0, "", [], None, None, prompt_tokens=read, from_ollama=True)
    assert prompt_was_cut(said, sent, context) is cut
    assert not prompt_was_cut(said._replace(from_ollama=False), sent, context)


def page() -> str:
    """Read the page."""
    return "这是页面的一行。" * 1200


def is_read(context):
    return Judgement.passed("It is read.") if context.fact("page") else Judgement.unknown("Read.")


def reader(*critics):
    tool = Tool(page, serves=["read"], post=[ModelCritic(name, "Look.") for name in critics])
    return Agent("reader", "Read.", conditions=[Condition("read", "read", is_read)], tools=[tool])


async def test_an_agents_prompts_are_fitted_to_the_context(desk):
    server = Ollama(Call.of("page"), say("It is read."))
    await staffed(desk, server, [reader("critic")], model={"context_tokens": 4096})
    assert (await desk.ticket("Read.", agent="reader")).status == "SUCCEEDED"
    assert "这是页面的一行。" * 100 in server.critiques[0]["evidence"][0]["data"]
    assert max(map(size, server.requests)) < 3072 and min(server.limits) > 800
    report = await desk.ticket("读" * 5000, agent="reader")
    assert report.status == "UNKNOWN" and "may not fit in 4,096 tokens" in report.reason


def test_critics_that_are_asked_at_once_share_the_budget():
    episode = Episode(reader(*"abcd"), "page", "give_up", settings={"context_characters": 1000})
    episode.terms = episode.terms.model_copy(update={"model_tokens": 8000})
    episode.play()
    reviews = [prompt for prompt in episode.prompts if not prompt.tools]
    assert len(reviews) == 4 and sum(prompt.cost for prompt in reviews) <= Budget().max_tokens
