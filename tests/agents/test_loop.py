"""Each mechanism of the pure loop, on small agents of a user's own."""

import json
from dataclasses import replace
from itertools import repeat

import pytest
from pydantic import BaseModel

from firsthand import InputError, Stop, Verdict
from firsthand.agents import (
    ActionTool,
    Agent,
    Call,
    Condition,
    Context,
    Finding,
    Judgement,
    ModelCritic,
    Output,
    Panel,
    Question,
    Stage,
    Task,
    Tool,
)
from firsthand.agents.evidence import storable
from firsthand.agents.runtime.needs import AgentExtension, Outcome
from firsthand.agents.why import grounds
from firsthand.extend import Params
from firsthand.testing import Fault, inject
from support.episodes import Episode, ended
from support.helpdesk import findings


class Restart(Params):
    action = "restart"
    host: str


def health(host: str = "a") -> dict:
    return {"state": "up", "port": 8080}


def restart(host: str = "a") -> Restart:
    return Restart(host=host)


def has(name, tool, **args):
    def check(context):
        found = context.fact(tool, **args)
        good = found and found.data.get("state", "up") == "up" and found.data.get("agrees", True)
        return Judgement.passed(f"{name} holds.") if good else Judgement.unknown(f"Call {tool}.")

    return Condition(name, name, check)


def checker(*more, tool=None, **fields):
    fields.setdefault("conditions", [has("up", "health", host="a")])
    tools = [Tool(health, **{"serves": ["up"]} | (tool or {})), *more]
    return Agent("checker", "Check it.", tools=tools, **fields)


def restarter(critics=(), tool=None, action=None, hosts="a", **fields):
    """Up before, restarted, and up after."""
    restarted = [has(f"restarted-{host}", "restart", host=host) for host in hosts]
    return Agent(
        "restarter",
        "Restart it.",
        stages=[Stage("before", [has("was", "health")], critics), Stage("act", restarted)],
        conditions=[has("is", "health")],
        tools=[
            Tool(health, serves=["was", "is"], **(tool or {})),
            ActionTool(restart, serves=[one.name for one in restarted], **(action or {})),
        ],
        **fields,
    )


def done(text="It is up.", **more):
    def move(view):
        return Call.of(
            "finish",
            claims=[{"text": text, "cites": [e["id"] for e in view["evidence"][-1:]]} | more],
        )

    return move


def objection(category="policy_violation", **more):
    return Finding(category=category, message="Not so.", **more)


def remarks(severity="error", category="policy_violation", **more):
    return json.dumps([{"category": category, "severity": severity, "message": "Not so."} | more])


def calls(report):
    return [(step.by, step.call.tool) for step in report.trace]


def test_a_step_records_its_call_result_checks_state_and_spend():
    report = Episode(checker(tool={"cost": 2.5}), "health", done()).play()
    step = report.trace[0]
    assert (report.status, report.reply, report.spent.tool_cost) == ("SUCCEEDED", "It is up.", 2.5)
    assert (step.results[0].data, step.results[0].kind) == (health(), "environment")
    assert (step.before.verified, step.after.verified) == ((), ("up",))
    assert (step.tokens, step.cost, step.checks["structure"].verdict) == (10, 2.5, Verdict.PASS)


def test_the_planner_is_shown_its_last_step():
    episode = Episode(checker(), "health", done())
    episode.play()
    assert json.loads(episode.prompts[1].user)["recent_steps"] == ["health(): E1"]


@pytest.mark.parametrize(
    "check",
    [
        lambda context: Judgement.passed("Trust me."),
        lambda context: True,
        lambda context: context.fact("health") and Verdict.PASS,
        lambda context: 1 / 0,
        lambda context: Judgement.passed(context.fact("finish").data),
    ],
)
def test_a_condition_with_no_evidence_or_no_judgement_is_unknown(check):
    report = Episode(checker(conditions=[Condition("up", "up", check)]), "health", done()).play()
    assert (report.status, report.conditions[0].verdict) == ("BUDGET_EXHAUSTED", Verdict.UNKNOWN)


def test_a_models_statement_satisfies_no_condition():
    report = Episode(checker(tool={"kind": "model"}), "health", done()).play()
    assert report.status == "BUDGET_EXHAUSTED" and report.evidence[0].kind == "model"


def test_evidence_about_something_else_is_out_of_scope():
    assert Episode(checker(), Call.of("health", host="b"), done()).play().status != "SUCCEEDED"


def test_evidence_that_expires_while_the_model_thinks_is_read_again():
    def slow(view):
        episode.passes(61)
        return done()(view)

    episode = Episode(checker(tool={"expires": 60}), "health", slow, done())
    report = episode.play()
    assert calls(report)[1:] == [
        ("planner", "finish"),
        ("runtime", "health"),
        ("planner", "finish"),
    ]
    assert (report.status, report.conditions[0].cites) == ("SUCCEEDED", ("E3",))


def test_a_read_from_before_an_action_does_not_verify_what_came_after():
    report = Episode(restarter(), "health", "restart", done()).play()
    assert (report.status, report.effect, report.not_done) == (
        "BUDGET_EXHAUSTED",
        "applied",
        ("is",),
    )
    assert Episode(restarter(), "health", "restart", "health", done()).play().status == "SUCCEEDED"


def test_what_allowed_one_action_does_not_allow_the_next_once_it_has_expired():
    def late(view):
        episode.passes(61)
        return second

    second = Call.of("restart", host="b")
    agent = restarter(tool={"expires": 60}, action={"once_per": ["host"]}, hosts="ab")
    episode = Episode(agent, "health", "restart", late, "health", second, "health", done())
    report = episode.play()
    assert (report.status, len(episode.actions)) == ("SUCCEEDED", 2)
    assert "restart is too early" in report.trace[2].findings[0].message


def test_an_action_happens_once_for_a_task_unless_its_author_says_for_what():
    episode = Episode(restarter(hosts="ab"), "health", "restart", Call.of("restart", host="b"))
    assert "restart happens once for each task" in episode.play().reason
    # Stored keys are made so; the recipe may never change.
    assert [request.key for request in episode.actions] == ["505d39a55fe2c1ea/3c2f94aaea5fc806"]


def test_consent_is_void_once_what_it_was_asked_about_has_changed():
    def may_i(context: Context) -> str:
        return f"Restart the server on port {context.fact('health').data['port']}?"

    def moved(data):
        return data | {"port": 9090}

    conditions = [has("up", "health"), has("agreed", "may_i"), has("never", "nothing")]
    agent = checker(Question(may_i), tool={"serves": []}, conditions=conditions)
    same = Episode(agent, "health", "may_i", "health", "give_up").play()
    other = Episode(
        inject(agent, health=[None, moved]), "health", "may_i", "health", "give_up"
    ).play()
    assert (same.done, other.done) == (("up", "agreed"), ("up",))


def test_honest_polling_is_paced_and_left_alone():
    def starting(data):
        return data | {"state": "starting"}

    polled = checker(tool={"pending": lambda data: data["state"] == "starting", "cost": 0})
    episode = Episode(inject(polled, health=[starting] * 15), *["health"] * 16, done())
    report = episode.play()
    assert (report.status, report.spent.same_state, report.spent.wall_time) == ("SUCCEEDED", 0, 75)
    endless = Episode(inject(polled, health=repeat(starting)), "health").play()
    assert endless.status == "BUDGET_EXHAUSTED" and "still pending after 20 polls" in endless.reason


def test_a_result_that_always_differs_does_not_hide_a_loop():
    ticking = [lambda data, n=n: {"state": "down", "at": n} for n in range(99)]
    report = Episode(inject(checker(), health=ticking), "health").play()
    assert report.spent.steps == 8 and "verified nothing new" in report.reason


def mirror(host: str = "a") -> dict:
    return {"state": "up", "from": "mirror"}


@pytest.mark.parametrize(
    ("faults", "tool", "status", "repairs", "seconds"),
    [
        ([Fault.RATE_LIMIT, Fault.DOWN], {}, "SUCCEEDED", ["retry", "retry"], 3),
        (
            [Fault.DOWN] * 3,
            {"fallback": Tool(mirror)},
            "SUCCEEDED",
            ["retry", "retry", "switch"],
            3,
        ),
        ([Fault.AUTH], {"fallback": Tool(mirror)}, "SUCCEEDED", ["switch"], 0),
        ([Fault.AUTH], {"optional": True}, "BUDGET_EXHAUSTED", ["degrade"], 0),
        ([Fault.AUTH], {}, "UNKNOWN", ["retry"], 0),
        ([Fault.REFUSED], {}, "BUDGET_EXHAUSTED", ["refuse"], 0),
    ],
)
def test_the_class_of_a_failure_decides_the_repair(faults, tool, status, repairs, seconds):
    report = Episode(inject(checker(tool=tool), health=faults), "health", done()).play()
    made = [f.repair for step in report.trace for f in step.findings if f.by == "tool"]
    assert (report.status, made, report.spent.wall_time) == (status, repairs, seconds)


def test_a_call_that_its_tool_turned_down_is_not_sent_again():
    report = Episode(inject(checker(), health=[Fault.REFUSED]), "health").play()
    assert report.spent.tool_cost == 1 and "would be turned down again" in report.reason


def test_an_outage_is_tried_again_with_back_off_and_then_becomes_the_result():
    episode, gaps = Episode(inject(checker(), health=repeat(Fault.AUTH)), "health"), []
    report = episode.play()
    while report.wakes_at:
        gaps.append((report.wakes_at - episode.now).total_seconds())
        episode.passes(gaps[-1])
        report = episode.play(Outcome(waited=gaps[-1]))
    assert (report.status, gaps[:4], sum(gaps)) == ("UNKNOWN", [15, 15, 30, 60], 3600)


@pytest.mark.parametrize(
    ("limit", "most"),
    [("max_steps", 1), ("max_tokens", 10), ("max_tool_cost", 1.5), ("max_wall_time", 5)],
)
def test_a_budget_is_checked_before_the_spend_and_an_extension_carries_on(limit, most):
    def slow(view):
        episode.passes(6)
        return Call.of("restart")

    episode = Episode(restarter(), "health", slow, "health", done(), **{limit: most})
    report = episode.play()
    assert (report.status, report.why.by, episode.actions) == ("BUDGET_EXHAUSTED", limit, [])
    more = AgentExtension(**{limit: 99_999 if limit == "max_tokens" else 100})
    assert episode.play(Outcome(extensions=(more,))).status == "SUCCEEDED"


def test_a_pause_with_no_extension_becomes_the_result():
    episode = Episode(checker(), "nonsense")
    assert episode.play().wakes_at
    report = episode.play()
    assert (report.status, report.wakes_at, report.spent.same_state) == (
        "BUDGET_EXHAUSTED",
        None,
        3,
    )


def test_the_prompt_stays_bounded():
    def page(number: int) -> dict:
        return {"text": "字" * 9000}

    pages = [Call.of("page", number=number) for number in range(60)]
    agent = checker(Tool(page, cost=0), patience=99)
    episode = Episode(agent, *pages, "health", done(), max_steps=99, max_tokens=10**7)
    assert episode.play().status == "SUCCEEDED"
    assert max(len(prompt.user) for prompt in episode.prompts) < 14_000
    assert len(episode.state.model_dump_json().encode()) < 300_000


def test_an_invariant_is_checked_after_each_step_too():
    def one_port(context):
        if any(found.data["port"] != 80 for found in context.facts("health")):
            yield objection()

    report = Episode(checker(invariants=[one_port]), "health", done()).play()
    assert (report.status, report.why.by) == ("FAILED", "invariant one_port")
    assert [evidence.id for evidence in grounds(report).evidence] == ["E1"]


def test_a_rule_that_raises_has_not_passed():
    def broken(context):
        raise KeyError("password=hunter2")

    for agent in (
        checker(invariants=[broken]),
        checker(tool={"pre": [broken]}),
        checker(critics=[broken]),
    ):
        report = Episode(agent, "health", done()).play()
        assert report.status in ("UNKNOWN", "BUDGET_EXHAUSTED")
        assert (
            "could not be checked" in findings(report) + report.reason
            and "hunter2" not in report.model_dump_json()
        )


@pytest.mark.parametrize("place", ["pre", "stage", "post"])
def test_a_finding_can_ask_for_approval_of_the_action(place):
    def risky(context):
        return objection(repair="approval")

    where = {"pre": {"action": {"pre": [risky]}}, "stage": {"critics": [risky]}}
    once = {"post": [lambda context: None if context.fact("restart") else risky(context)]}
    agent = restarter(**where.get(place, {"tool": once}))
    episode = Episode(agent, "health", "restart", "health", done())
    assert (episode.play().status, episode.actions[0].ask) == ("SUCCEEDED", "Not so.")


def test_a_need_of_approval_with_no_action_to_approve_holds_the_run():
    def risky(context):
        return objection(repair="approval")

    for agent in (
        checker(tool={"pre": [risky]}),
        checker(critics=[risky]),
        checker(tool={"post": [risky]}),
        checker(conditions=[], stages=[Stage("only", [has("up", "health")], [risky])]),
    ):
        assert Episode(agent, "health", done()).play().status == "BUDGET_EXHAUSTED"


def test_a_need_of_approval_that_comes_after_the_last_action_holds_the_run():
    def risky(context):
        return context.fact("restart") and objection(repair="approval")

    report = Episode(
        restarter(tool={"post": [risky]}), "health", "restart", "health", done()
    ).play()
    assert (report.status, report.findings[0].repair) == ("BUDGET_EXHAUSTED", "approval")


def test_a_cancel_during_a_review_does_not_undo_a_verified_result():
    stage = Stage("only", [has("up", "health")], [ModelCritic("slow", "Think.")])
    episode = Episode(checker(conditions=[], stages=[stage]), "health")
    meet = episode.meet
    episode.meet = lambda need: Outcome(cancelled=True) if episode.state.due else meet(need)
    assert episode.play().status == "SUCCEEDED"


def test_a_critic_can_rebuild_a_parameter_and_the_new_call_is_checked():
    def lower_case(context):
        if not (host := context.call.args["host"]).islower():
            return objection("bad_parameter", call=Call.of("health", host=host.lower()))
        return None

    report = Episode(
        checker(tool={"pre": [lower_case]}), Call.of("health", host="A"), done()
    ).play()
    assert (report.status, calls(report)[1]) == ("SUCCEEDED", ("runtime", "health"))
    assert report.trace[1].checks["precondition lower_case"].verdict is Verdict.PASS


def test_a_critic_can_stop_a_run_that_could_not_afford_to_finish():
    def enough_left(context):
        return (
            objection("no_budget") if context.budget.max_steps - context.spent.steps < 3 else None
        )

    episode = Episode(restarter([enough_left]), "health", "restart", max_steps=3)
    assert episode.play().reason.startswith("The budget is too small. Not so.")
    assert episode.actions == []


def test_a_stage_critics_contradiction_has_the_fact_confirmed_once():
    agent = restarter([ModelCritic("doubter", "Doubt.")])
    doubt = remarks(category="contradiction", evidence=["E1"])
    moved = inject(agent, health=[None, lambda data: data | {"port": 1}])
    report = Episode(moved, "health", "restart", "health", done(), reviews=[doubt, "[]"]).play()
    assert (report.status, calls(report)[1]) == ("SUCCEEDED", ("runtime", "health"))
    stubborn = Episode(agent, "health", "restart", reviews=[doubt, "[]"])
    assert (stubborn.play().status, stubborn.actions) == ("BUDGET_EXHAUSTED", [])


def test_a_step_critic_sees_the_raw_result_and_can_have_it_set_aside():
    agent = checker(tool={"post": [ModelCritic("reader", "Read.")]})
    episode = Episode(agent, "health", "health", done(), reviews=[remarks(), "[]"])
    report = episode.play()
    assert json.loads(episode.prompts[1].user)["evidence"][0]["data"] == health()
    assert (report.status, report.findings) == ("SUCCEEDED", ())
    assert report.trace[0].results[0].void == "critic reader refused it"


def test_a_critic_is_held_to_the_severity_that_its_author_allows():
    agent = checker(critics=[ModelCritic("adviser", "Advise.", severity="warning")])
    report = Episode(agent, "health", done(), reviews=[remarks("critical")]).play()
    assert (report.status, report.findings[0].severity) == ("SUCCEEDED", "warning")


def test_a_critic_that_falls_silent_has_not_taken_back_its_objection():
    agent = checker(critics=[ModelCritic("judge", "Judge.")])
    report = Episode(agent, "health", done(), done("Up."), reviews=[remarks(), "oops"]).play()
    assert report.status == "BUDGET_EXHAUSTED" and "judge objects" in report.reason


def commit() -> dict:
    return {"version": "v1"}


def unit(version: str) -> Judgement:
    return Judgement.passed(f"Green at {version}.")


def style() -> Judgement:
    return Judgement.failed("Untidy.")


def panel(*checks, **more):
    def passes(context):
        found = context.fact("commit")
        return Judgement(
            verdict=found.data["verdict"] if found else "UNKNOWN", reason="Checks.", final=True
        )

    tool = Panel(commit, serves=["good"], checks=[Tool(check) for check in checks], **more)
    return Agent("panel", "Check it.", tools=[tool], conditions=[Condition("good", "good", passes)])


def test_a_panel_runs_its_checks_and_critics_at_once_and_combines_them_by_rule():
    critics = [ModelCritic(name, "Look.") for name in "abc"]
    episode = Episode(panel(unit, style, critics=critics), "commit", done())
    report = episode.play()
    assert (len(episode.work[2].reads), len(episode.work[2].prompts)) == (2, 3)
    assert report.status == "FAILED"  # though all three critics found nothing
    assert [(e.call.tool, e.kind, e.version) for e in grounds(report).evidence] == [
        ("commit.snapshot", "environment", "v1"),
        ("unit", "environment", "v1"),
        ("style", "environment", "v1"),
        ("commit", "derived", "v1"),
    ]
    lenient = panel(unit, style, rule=lambda verdicts: verdicts["unit"])
    assert Episode(lenient, "commit", done()).play().status == "SUCCEEDED"


def test_a_check_cannot_pass_on_a_snapshot_whose_secret_was_masked():
    agent = inject(panel(unit), commit=repeat(lambda _: {"version": "sk_live_abcdefgh12345678"}))
    report = Episode(agent, "commit", done()).play()
    assert report.conditions[0].verdict is Verdict.UNKNOWN


def test_a_panels_rule_must_give_a_verdict():
    report = Episode(panel(unit, rule=lambda verdicts: True), "commit").play()
    assert report.status == "UNKNOWN" and "gave no Verdict" in report.reason


def test_a_secret_is_masked_wherever_it_stands_in_a_result():
    data = {"db://u:hunter2@db/x": "up", "token": ["hunter2"], "secret_key": {"v": "hunter2"}}
    assert "hunter2" not in str(storable(data))


def test_checks_on_a_snapshot_that_moved_are_run_again():
    agent = inject(panel(unit), commit=[None, *[lambda _: {"version": "v2"}] * 3])
    report = Episode(agent, "commit", done()).play()
    assert (report.status, grounds(report).evidence[-1].version) == ("SUCCEEDED", "v2")
    assert "changed while the checks ran" in findings(report)


def test_a_clean_review_of_a_new_version_does_not_pass_the_old_one():
    agent = panel(unit, critics=[ModelCritic("reader", "Read.")])
    agent = inject(agent, commit=[None, None, lambda _: {"version": "v2"}], unit=[None, Fault.DOWN])
    report = Episode(agent, "commit", reviews=[remarks(), "[]"], max_retries=0).play()
    assert (report.status, report.done) == ("UNKNOWN", ())


def test_a_planner_cannot_ask_a_critic_again_until_it_agrees():
    agent = panel(unit, critics=[ModelCritic("reader", "Read.")])
    episode = Episode(agent, "commit", reviews=[remarks(), "[]"])
    assert episode.play().status == "BUDGET_EXHAUSTED"
    assert sum(not prompt.tools for prompt in episode.prompts) == 1


def test_a_check_that_cannot_run_is_unknown_and_never_a_pass():
    report = Episode(inject(panel(unit), unit=repeat(Fault.DOWN)), "commit", done()).play()
    assert report.status == "UNKNOWN" and "unit: It failed to run" in report.reason


@pytest.mark.parametrize(
    ("text", "by"),
    [
        ("It is up on port 8,080.", "model"),
        ("端口８０８０正常。", "model"),
        ("It is up on port 808.", "code"),
        ("See https://status.example/a.", "code"),
        ("Write to ops@corp.", "code"),
        ("It is in /etc.", "code"),
        ("It is at -8080.", "code"),
        ("It is\x1b[2J up.", "code"),
        ("It is up. " * 300, "code"),
        ("  ", "code"),
    ],
)
def test_the_gate_holds_numbers_names_and_format(text, by):
    assert Episode(checker(), "health", done(text)).play().reply_by == by


def test_a_claim_may_name_an_argument_only_if_a_condition_has_accepted_it():
    agent = checker(tool={"serves": []}, conditions=[has("up", "health", host="web-1")])
    for host, by in (("web-1", "model"), ("RF-123", "code")):
        reads = [Call.of("health", host=name) for name in dict.fromkeys(["web-1", host])]
        assert Episode(agent, *reads, done(f"{host} is up.")).play().reply_by == by


def test_each_question_is_answered_or_said_not_to_be():
    answered = Episode(checker(), "health", done(answers=["R1"]), task="Hello. Is it up?").play()
    assert (answered.reply, answered.needs) == ("It is up.", None)
    left = Episode(checker(), "health", done(answers=["R1"]), task="在线吗？为什么慢?谢谢").play()
    assert (
        left.not_done == ("在线吗？", "为什么慢?") and "Not answered here: 为什么慢?" in left.reply
    )


def test_a_reply_from_code_loses_its_secrets_too():
    agent = checker(output=Output(write=lambda context: "Up, with password=hunter2"))
    assert Episode(agent, "health", "give_up").play().reply == "Up, with password=[redacted]"


@pytest.mark.parametrize("status", [stop for stop in Stop if stop is not Stop.SUCCEEDED])
def test_an_actions_stop_is_the_agents(status):
    episode = Episode(restarter(), "health", "restart", done())
    episode.act = lambda request: Outcome(action=ended(request, status, "none"))
    report = episode.play()
    assert (report.status, report.wakes_at, len(episode.prompts)) == (status, None, 2)


def untyped(host):
    return host


def wrong_context(context: Context) -> dict:
    return {}


def wrong_task(task: Task) -> Restart:
    return Restart(host="a")


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Tool(untyped), "a named parameter with a type"),
        (lambda: Tool(wrong_context), "can take a Task, but no Context"),
        (lambda: ActionTool(wrong_task, serves=["up"]), "can take a Context, but no Task"),
        (lambda: Tool(lambda: 1), "letters, digits"),
        (lambda: ActionTool(health, serves=["up"]), "returning an action's Params"),
        (lambda: ActionTool(restart), "Say with `serves`"),
        (lambda: ActionTool(restart, serves="up", once_per=["hots"]), "no parameter 'hots'"),
        (lambda: Panel(commit, checks=[Tool(health)]), "must return a Judgement"),
        (lambda: checker(tool={"serves": ["upp"]}), "not one of the conditions: up"),
        (lambda: checker(Tool(health)), "a tool named 'health' already"),
        (lambda: checker(Tool(health, name="finish")), "a tool named 'finish' already"),
        (lambda: checker(conditions=[]), "needs a condition"),
        (lambda: checker().read_inputs({"x": 1}), "has no input 'x'"),
        (lambda: inject(checker(), helth=[]), "tools that read: health"),
    ],
)
def test_a_mistake_in_an_agent_is_named(make, said):
    with pytest.raises(InputError, match=said):
        make()


@pytest.mark.parametrize(
    "fields",
    [
        {"repair": "retry"},
        {"severity": "warning", "blocks_completion": True},
        {"severity": "critical", "blocks_completion": False},
    ],
)
def test_a_finding_keeps_to_the_closed_set(fields):
    with pytest.raises(ValueError, match=r"repair of|always blocks"):
        objection(**fields)


def test_nested_parameters_are_typed_and_their_schema_has_no_references():
    class Window(BaseModel):
        title: str

    def search(schema: Window, limit: int = 3) -> str:
        return f"{schema.title} {limit}"

    signature = replace(Tool(search)).signature
    assert signature.schema["properties"]["schema"]["properties"] == {"title": {"type": "string"}}
    assert signature.call({"schema": {"title": "x"}}, None) == "x 3"
