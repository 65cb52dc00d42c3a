"""Slack refuses with a 200, and only the error's name tells whether to send again."""

import pytest
from temporalio.exceptions import ApplicationError

from firsthand import Settings
from firsthand.activities.notices import DeliverInput, NotifyActivities
from firsthand.oncall.notices import Notice
from support.listener import Listener

PASSING = ["rate_limited", "ratelimited", "internal_error", "fatal_error", "service_unavailable"]
PASSING += ["request_timeout", "team_added_to_org", "org_login_required"]
FINAL = ["channel_not_found", "not_in_channel", "is_archived", "invalid_auth", "msg_too_long"]


@pytest.mark.parametrize("error", PASSING + FINAL)
async def test_only_a_passing_error_is_retried(error, monkeypatch):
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
