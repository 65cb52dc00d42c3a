"""Adds histories whose ids and signatures derive from text that later rules redact.

Run it as record_actions.py is run, with the release that is to be kept working.
"""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)
from record_actions import histories

from firsthand import Alert, DiagnoseRequest, DiagnoseWorkflow
from firsthand.actions.approvals import Decision
from firsthand.temporal.embedded.server import embedded_server
from support.office import Office, refund
from support.stripe_server import StripeServer


async def labelled_alert(office):
    await office.open({"roles": ["diagnosis", "host"]})
    alert = Alert(name="HighCPU", host="db-7", labels={"routing_key": "madeup"})
    request = DiagnoseRequest(alert=alert)
    await office.client.execute_workflow(
        DiagnoseWorkflow.run, request, id="labelled", task_queue=office.queue
    )


async def signed_note(office, stripe):
    key = Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
    await office.open(approval={"keys": {"alice": public}})
    asking = await office.paused(await office.start(refund(stripe.charge(500000), 200000)))
    handle = office.handle(asking.run)
    decision = Decision(request=asking.request, by="alice", note="Checked with DB_PASS=madeup")
    private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    run_id = (await handle.describe()).run_id
    await handle.signal("approve", decision.to_send("approve", run_id, private))
    assert (await office.result(asking.run)).status == "SUCCEEDED"


async def main(prefix):
    sys.modules["firsthand.activities.diagnosis.collect"].hostname = lambda: "web-1"
    with tempfile.TemporaryDirectory() as home, StripeServer() as stripe:
        os.environ.update(stripe.environment, FIRSTHAND_HOME=home)
        async with (
            embedded_server(Path(home)) as server,
            Office(server.address, identity="worker") as office,
        ):
            await signed_note(office, stripe)
            await labelled_alert(office)
            found = await histories(office, skipped=("firsthand.lock", "firsthand.submit"))
    with (Path(__file__).parent / "actions" / f"{prefix}-secrets.json").open("x") as file:
        json.dump(found, file, separators=(",", ":"))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
