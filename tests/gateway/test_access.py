"""Who may do what at the gateway."""

import hashlib
import hmac
import json
import re
import time

import pytest

from firsthand import InputError, Settings
from firsthand.gateway.access import Access
from firsthand.oncall.settings import token_digest
from firsthand.temporal.store import runs
from support.gateway import ALICE, PEOPLE, SENDER, Gateway, alert, bearer, group
from support.office import ending, refund
from support.servers import keygen

HTML = {"Accept": "text/html"}


@pytest.fixture
async def guarded(gateway, monkeypatch, tmp_path):
    (tmp_path / "token").write_text(f"{SENDER}\r\n")
    monkeypatch.setenv("FIRSTHAND_ALERT_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("FIRSTHAND_GRAFANA_SECRET", "g" * 20)
    return await gateway.open(serve={"people": PEOPLE})


@pytest.fixture
async def waiting(office, stripe):
    """A refund that bob has asked for."""
    run = await office.start(refund(stripe.charge(500_000), 200_000))
    return await office.paused(run)


async def status(request):
    return (await request).status_code


@pytest.mark.parametrize(
    ("people", "token", "said"),
    [
        ({}, None, "needs tokens"),
        (PEOPLE, None, "needs tokens"),
        ({}, SENDER, "needs tokens"),
        (PEOPLE, "short", "too short"),
        (PEOPLE, ALICE, "a person's token too"),
    ],
)
def test_off_loopback_it_needs_sound_tokens(monkeypatch, people, token, said):
    monkeypatch.setenv("FIRSTHAND_ALERT_TOKEN", token or "")
    with pytest.raises(InputError, match=said):
        Access(Settings(serve={"people": people}), "192.0.2.1", None)


async def test_alerts_need_their_token_or_a_signature(guarded):
    body = json.dumps(group(alert())).encode()

    def post(headers=None, **more):
        return status(guarded.http.post("/alerts", content=body, headers=headers, **more))

    def signed(stamp=None, key=b"g" * 20):
        text = f"{stamp}:".encode() + body if stamp else body
        headers = {"X-Grafana-Alerting-Signature": hmac.new(key, text, hashlib.sha256).hexdigest()}
        return headers | ({"X-Grafana-Alerting-Signature-Timestamp": str(stamp)} if stamp else {})

    now = int(time.time())
    for headers in (None, bearer(ALICE), bearer("x"), signed(key=b"other"), signed(now - 3600)):
        assert await post(headers) == 401
    for headers in (bearer(SENDER), signed(), signed(now)):
        assert await post(headers) == 202
    assert await post(auth=("alertmanager", SENDER)) == 202


async def test_the_alert_token_can_neither_look_nor_approve(guarded, waiting, office):
    http, form = guarded.http, {"request": waiting.request}
    for path in ("/", f"/runs/{waiting.run}", f"/runs/{waiting.run}/raw/logs", "/scorecard"):
        assert await status(http.get(path)) == 401
        assert await status(http.get(path, headers=bearer(SENDER))) == 403
    path = f"/runs/{waiting.run}/approve"
    assert await status(http.post(path, data=form)) == 401
    assert await status(http.post(path, data=form, headers=bearer(SENDER))) == 403
    assert await status(http.post("/login", data={"token": SENDER})) == 401
    assert (await office.status(waiting.run)).attempts == ()


async def test_a_form_counts_only_from_its_page_and_under_its_login(guarded, waiting, office):
    http, path = guarded.http, f"/runs/{waiting.run}"
    login = await http.post("/login", data={"token": f" {ALICE}\n", "then": "//elsewhere.invalid"})
    assert login.headers["location"] == "/" and "HttpOnly" in login.headers["set-cookie"]
    page = await http.get(path, headers=HTML)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))

    def approve(headers=None, **other):
        return status(http.post(f"{path}/approve", data=form | other, headers=headers))

    assert await status(http.get(f"{path}/approve", params=form)) == 405
    assert await approve(csrf="") == await approve(csrf="0" * 64) == 403
    assert await approve({"Origin": "http://127.0.0.1:1"}) == 403
    assert await approve({"Origin": "null"}) == 403
    assert await approve({"Sec-Fetch-Site": "same-site"}) == 403
    assert await approve(run_id="an earlier run") == 409
    assert (await office.status(waiting.run)).attempts == ()
    assert await approve(request="another request") == 409
    assert await approve({"Origin": guarded.url}, by="carol", note="fine") == 303
    report = await office.result(waiting.run)
    assert (report.status, report.approval.by, report.approval.note) == (
        "SUCCEEDED",
        "alice",
        "fine",
    )
    assert await approve() == 409


async def test_with_no_people_it_can_be_read_on_loopback_but_nobody_decides(gateway, waiting):
    http = (await gateway.open()).http
    assert "firsthand token NAME" in (await http.get(f"/runs/{waiting.run}", headers=HTML)).text
    assert await status(http.get("/", headers={"Host": "rebound.invalid"})) == 403
    form = {"request": waiting.request, "by": "alice"}
    assert await status(http.post(f"/runs/{waiting.run}/approve", data=form)) == 403
    assert await status(http.post("/alerts", json=alert(), headers={"Origin": "null"})) == 403
    assert await status(http.get("/runs/absent", headers=HTML)) == 404


async def test_looking_at_a_terminated_action_starts_nothing(gateway, waiting, office):
    await office.handle(waiting.run).terminate()
    page = await (await gateway.open()).http.get(f"/runs/{waiting.run}", headers=HTML)
    assert "ended without a report" in page.text
    assert (await runs.find(office.client, waiting.run)).run_id == waiting.run_id


async def test_with_a_gateway_key_only_signed_decisions_count(gateway, office, stripe, tmp_path):
    await office.open(approval={"gateway_keys": [keygen(tmp_path / "key")], "approvers": ["alice"]})
    run = await office.start(refund(stripe.charge(500_000), 200_000))
    request = (await office.paused(run)).request
    await office.decide(run, by="alice")
    await gateway.open(serve={"people": PEOPLE}, signing_key=(tmp_path / "key").read_bytes())
    answer = await gateway.http.post(
        f"/runs/{run}/reject", data={"request": request}, headers=bearer(ALICE)
    )
    assert answer.json()["signal"]["signed"] is True
    report = await office.result(run)
    assert ending(report) == ("FAILED", "none")
    assert [attempt.refused for attempt in report.attempts] == ["unsigned", None]


async def test_a_logout_ends_its_session_at_every_gateway(guarded, address):
    async def log_in():
        guarded.http.cookies.clear()
        return dict((await guarded.http.post("/login", data={"token": ALICE})).cookies)

    def as_header(cookies):
        return {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}

    phone, laptop = await log_in(), await log_in()
    [(name, cookie)] = laptop.items()
    async with Gateway(address) as second:
        other = (await second.open(serve={"people": PEOPLE, "url": guarded.url})).http
        page = await other.get("/scorecard", headers=as_header(laptop))
        csrf = re.search(r'name="csrf" value="(\w+)"', page.text)[1]
        assert await status(guarded.http.post("/logout", data={"csrf": csrf})) == 303
        borrowed = f"{phone[name].partition('.')[0]}.{cookie.partition('.')[2]}"
        for value, answer in [(cookie, 401), (ALICE, 401), (borrowed, 401), (phone[name], 200)]:
            assert await status(other.get("/scorecard", headers=as_header({name: value}))) == answer
        assert await status(other.get("/scorecard", headers=bearer(phone[name]))) == 401
    async with Gateway(address) as revoked:
        await revoked.open(serve={"people": {"bob": token_digest("b")}, "url": guarded.url})
        assert await status(revoked.http.get("/scorecard", headers=as_header(phone))) == 401
