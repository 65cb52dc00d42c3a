"""The walk from target to target, in the real workflows, on made-up nodes."""

import asyncio
import uuid

import pytest
from temporalio.client import Client
from temporalio.worker import Replayer, Worker

from firsthand import (
    Alert,
    Budget,
    DiagnoseRequest,
    DiagnoseWorkflow,
    FirsthandPlugin,
    InputError,
    Settings,
)
from firsthand.extend import Integration
from firsthand.temporal.records import history
from firsthand.testing import also_installed, record, replay
from support.cli import assert_sound
from support.graph import ASKED, NODES, graph, node

ALERT = Alert(name="SiteSlow", labels={"graph_node": "web"})
THREE = {"web": {"waits_on": ["app"]}, "app": {"waits_on": ["db"]}, "db": {"fault": "a lock"}}


@pytest.fixture(autouse=True)
def installed():
    ASKED.clear()
    NODES.clear()
    with also_installed(graph):
        yield


@pytest.fixture
def walk(address):
    async def run(nodes, meanwhile=None, settings=None, **request):
        NODES.update(nodes)
        plugin = FirsthandPlugin(Settings(**settings or {}))
        client, name = await Client.connect(address, plugins=[plugin]), uuid.uuid4().hex
        async with Worker(client, task_queue=name):
            given = DiagnoseRequest(**{"alert": ALERT} | request)
            handle = await client.start_workflow(
                DiagnoseWorkflow.run, given, id=name, task_queue=name
            )
            if meanwhile:
                await meanwhile(handle)
            report = await handle.result()
        assert_sound(report.model_dump(mode="json"))
        await Replayer(workflows=[], plugins=[plugin]).replay_workflow(await handle.fetch_history())
        return report

    return run


def path(hypothesis_or_report):
    return [link.target.id for link in hypothesis_or_report.chain]


def gaps(report):
    return " ".join(f"{gap.source}: {gap.reason}" for gap in report.missing)


async def test_a_chain_cites_each_link_and_is_as_confident_as_its_weakest(walk):
    report = await walk(THREE)
    assert (path(report), report.cause.target) == (["web", "app", "db"], node("db"))
    assert [link.confidence for link in report.chain] == ["medium", "medium", "high"]
    assert (report.cause.confidence, report.proposal.summary) == ("medium", "Mend node db")
    said = {evidence.id: evidence.content for evidence in report.evidence}
    assert [[said[cite] for cite in link.cites] for link in report.chain] == [
        ["web is slow.", "web calls app."],
        ["app is slow.", "app calls db."],
        ["db has a lock.", "A record agrees about db.", "db is slow."],
    ]
    assert report.alternatives == () and len(said) == len(report.evidence)


async def test_a_neighbours_raw_evidence_stays_out_of_the_diagnosis_history(walk, address):
    report = await walk(THREE)
    client = await Client.connect(address, plugins=[FirsthandPlugin()])
    events = (await client.get_workflow_handle(report.run).fetch_history()).events
    kinds = [event.activity_task_scheduled_event_attributes.activity_type.name for event in events]
    assert kinds.count("firsthand.query") == 1
    names = [capture.collector for capture in await history.captures(client, report.run)]
    assert set(names) == {evidence.capture or evidence.source for evidence in report.evidence}


async def test_a_healthy_neighbour_is_ruled_out_and_makes_no_link(walk):
    report = await walk(THREE | {"db": {"slow": False, "fault": "a harmless lock"}})
    assert (path(report), report.proposal.summary) == (["web", "app"], "Mend node app")
    assert [item.summary for item in report.ruled_out] == ["slow on node db"]


async def test_a_symptom_that_nothing_explains_is_the_last_link(walk):
    report = await walk(THREE | {"db": {}})
    assert (path(report), report.proposal) == (["web", "app", "db"], None)
    assert "What causes that is not known" in report.reason and "node db" in report.needs


@pytest.mark.parametrize(
    ("nodes", "options", "why"),
    [
        ({"web": THREE["web"], "app": THREE["app"]}, {}, "access is denied"),
        (THREE | {"app": {"waits_on": ["db"], "sure": False}}, {}, "too weak"),
        (THREE | {"app": {"waits_on": ["web"]}}, {}, "a cycle"),
        (THREE, {"settings": {"walk": {"max_depth": 1}}}, "walk.max_depth"),
        (THREE, {"settings": {"walk": {"max_targets": 1}}}, "walk.max_targets"),
        (THREE, {"budget": Budget(max_tool_cost=2)}, "max_tool_cost"),
        (THREE, {"budget": Budget(max_steps=7)}, "max_steps"),
        (
            THREE | {"app": {"waits_on": ["host:db-1"], "labels": {}}},
            {"on_call": True, "settings": {"fleet": [{"hosts": "web-*"}]}},
            "no [[fleet]] rule allows db-1",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_chain_that_cannot_go_on_says_why_and_proposes_nothing(walk, nodes, options, why):
    report = await walk(nodes, **options)
    assert (path(report), report.proposal) == (["web", "app"], None)
    assert why in report.needs and why in gaps(report)


async def test_two_faults_are_two_causes_and_one_that_two_ways_reach_is_one(walk):
    nodes = {"web": {"waits_on": ["a", "b", "cache"]}, "cache": {"fault": "no memory"}}
    report = await walk(THREE | nodes | {"a": THREE["app"], "b": THREE["app"]})
    assert [path(h) for h in report.hypotheses] == [["web", "a", "db"], ["web", "cache"]]
    assert [h.id for h in report.hypotheses] == ["H1", "H2"] and ASKED.count("db") == 1
    assert sum(evidence.content == "db has a lock." for evidence in report.evidence) == 1


async def test_a_check_asks_for_probes_round_by_round_and_equal_ones_run_once(walk):
    report = await walk({"web": {"pages": [7, 7, 8], "fault": "a bug"}})
    assert (ASKED, report.cause.kind) == (["web", 7, 8], "fault")


@pytest.mark.parametrize(
    ("pages", "why"), [(list(range(9)), "walk.max_rounds"), (["x"], "arguments are wrong")]
)
async def test_probes_that_never_end_or_are_ill_typed_leave_a_gap(walk, pages, why):
    report = await walk({"web": {"pages": pages, "fault": "a bug"}})
    assert report.status == "UNKNOWN" and why in gaps(report) and len(ASKED) <= 4


async def test_a_cancel_ends_the_walk_with_what_is_proved_so_far(walk):
    async def cancel(handle):
        while "app" not in ASKED:
            await asyncio.sleep(0.05)
        await handle.cancel()

    report = await walk(THREE | {"app": THREE["app"] | {"seconds": 12}}, meanwhile=cancel)
    assert (path(report), report.proposal) == (["web"], None)
    assert "cancelled" in report.needs and "db" not in ASKED


async def test_an_integrations_secrets_are_masked(walk):
    report = await walk({"web": {"fault": "lost ticket-4711"}})
    assert report.reason == "web has lost [redacted]."


async def test_an_author_records_a_walk_and_replays_it_without_the_system(address):
    NODES.update(THREE | {"db": {"fault": "a lock", "pages": [1]}})
    recorded = await record(ALERT, "recording", address=address)
    NODES.clear()
    replayed = await replay("recording")
    assert path(replayed) == ["web", "app", "db"] and len(ASKED) == 4
    assert (replayed.chain, replayed.evidence) == (recorded.chain, recorded.evidence)


async def test_a_target_needs_no_alert_and_replays_too(address):
    NODES.update(THREE)
    recorded = await record(node("app"), "recording", address=address)
    assert (recorded.kind, path(recorded)) == ("overview", ["app", "db"])
    assert (await replay("recording", address=address)).chain == recorded.chain


def clashing(name="mine", collector="mine", **options):
    integration = Integration(name, **options)
    integration.collector(collector)(print)
    return integration


@pytest.mark.parametrize(
    ("integration", "said"),
    [
        (clashing("linux"), "integration 'linux' of linux is taken"),
        (clashing(kinds={"cpu": "node"}), "kind 'cpu' of mine is taken by linux"),
        (clashing(collector="logs"), "collector 'logs' .* is taken"),
        (clashing(collector="../up"), "Use only letters"),
    ],
)
def test_an_integration_that_clashes_is_refused_by_name(integration, said):
    with also_installed(integration), pytest.raises(InputError, match=said):
        FirsthandPlugin()
