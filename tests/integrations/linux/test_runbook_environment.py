"""Which of the worker's variables a runbook's command and check are given."""

import re
from pathlib import Path

import pytest

from firsthand import InputError, Settings
from firsthand.actions.request import ActionRequest
from firsthand.temporal import client
from support.office import DONE, ending

OTHERS = {"KUBECONFIG", "DEPLOY_URL", "DEPLOY_TOKEN", "DATABASE_URL"}


@pytest.mark.parametrize(
    ("for_all", "own", "seen"),
    [
        (None, None, OTHERS),
        ([], None, set()),
        (["KUBECONFIG"], None, {"KUBECONFIG"}),
        (None, ["DEPLOY_*"], {"DEPLOY_URL", "DEPLOY_TOKEN"}),
        (["KUBECONFIG"], ["DEPLOY_URL"], {"KUBECONFIG", "DEPLOY_URL"}),
        (["*"], None, OTHERS),
    ],
)
async def test_a_runbook_gets_only_what_is_listed(
    office, tmp_path, monkeypatch, for_all, own, seen
):
    for name in [*OTHERS, "SLACK_BOT_TOKEN", "HOME"]:
        monkeypatch.setenv(name, "made-up")
    book = {step: ["sh", "-c", f"env > {tmp_path}/{step}"] for step in ("command", "check")}
    book |= {"resource": tmp_path.name} | ({} if own is None else {"environment": own})
    ops = {"unattended": ["show"]} | ({} if for_all is None else {"runbook_environment": for_all})
    await office.open(runbooks={"show": book}, ops=ops)
    request = ActionRequest(action="show", key=office.queue, requester="bob")
    assert ending(await client.submit(office.client, request, office.queue)) == DONE
    for step in ("command", "check"):
        listing = (tmp_path / step).read_text()
        assert set(re.findall(r"(?m)^(\w+)=made-up$", listing)) == seen | {"HOME"}
        assert re.search(r"(?m)^PATH=.", listing)


@pytest.mark.parametrize(
    ("entry", "fix"),
    [
        ("REGION=eu", "give a variable's name"),
        ("$HOME", "give a variable's name"),
        ("A, B", "give a variable's name"),
        ("STRIPE_API_KEY", "under another name"),
    ],
)
def test_an_entry_that_could_pass_nothing_is_an_error(entry, fix):
    Path("firsthand.toml").write_text(f"[ops]\nrunbook_environment = ['{entry}']")
    with pytest.raises(InputError, match=rf"ops\.runbook_environment.*{fix}"):
        Settings.load()
