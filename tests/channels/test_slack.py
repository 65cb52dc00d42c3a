import pytest
from temporalio.exceptions import ApplicationError

from firsthand import Settings
from firsthand.activities.notices import DeliverInput, NotifyActivities
from firsthand.diagnosis.report import Link
from firsthand.diagnosis.targets import Target
from firsthand.oncall.notices import Notice
from support.listener import Listener

PASSING = ["rate_limited", "ratelimited", "internal_error", "fatal_error", "service_unavailable"]
PASSING += ["request_timeout", "team_added_to_org", "org_login_required"]
FINAL = ["channel_not_found", "not_in_channel", "is_archived", "invalid_auth", "msg_too_long"]


@pytest.mark.parametrize("error", PASSING + FINAL)
async def test_only_a_passing_error_is_retried(error, monkeypatch):
    """Slack refuses with a 200, and only the error's name tells whether to send again."""
    with Listener() as slack:
        for name, value in slack.environment.items():
            monkeypatch.setenv(name, value)
        slack.script = {"/api/chat.postMessage": [error]}
        notice = Notice(
            id="n", run="r", event="report", title="HighCPU", status="UNKNOWN", reason="?"
        )
        with pytest.raises(ApplicationError, match=error) as raised:
            await NotifyActivities(Settings(notify=slack.settings)).deliver(
                DeliverInput(key="k", channel="slack", notice=notice)
            )
    assert raised.value.non_retryable == (error in FINAL)


async def sections(listener, *summaries):
    chain = [
        Link(target=Target(type="host", id=f"web-{n}"), summary=text, confidence="high", cites=())
        for n, text in enumerate(summaries, 1)
    ]
    notice = Notice(
        id="n", run="r", event="report", title="502", status="SUCCEEDED", reason="Why.", chain=chain
    )
    await Settings(notify=listener.settings).notify.create_channels()["slack"].send(notice, None)
    texts = [block["text"] for block in listener.messages[-1]["blocks"]]
    assert {text["type"] for text in texts} == {"plain_text"}
    return [text["text"] for text in texts]


async def test_a_chain_of_two_links_or_more_is_shown_as_plain_text(listener):
    assert await sections(listener, "The disk is full.") == ["SUCCEEDED: 502", "Why."]
    assert (await sections(listener, "It waits for <!channel>.", "A lock\nis held."))[2] == (
        "1. host web-1 (high): It waits for &lt;!channel&gt;.\n"
        "2. host web-2 (high): A lock is held."
    )


async def test_long_links_leave_room_for_the_cause(listener):
    chain = (await sections(listener, *["&" * 3000] * 5, "A lock is held."))[2]
    assert len(chain) <= 3000 and chain.endswith("6. host web-6 (high): A lock is held.")
