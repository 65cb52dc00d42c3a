"""A user's own Temporal application, with a type that needs their own converter."""

import zlib
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.common.v1 import Payload
from temporalio.converter import (
    CompositePayloadConverter,
    DefaultPayloadConverter,
    EncodingPayloadConverter,
    PayloadCodec,
)

from firsthand import Alert, DiagnoseRequest, DiagnoseWorkflow, Refund, run_action


class Complex(EncodingPayloadConverter):
    encoding = "text/complex"

    def to_payload(self, value):
        if isinstance(value, complex):
            return Payload(metadata={"encoding": b"text/complex"}, data=str(value).encode())
        return None

    def from_payload(self, payload, type_hint=None):
        return complex(payload.data.decode())


class Converter(CompositePayloadConverter):
    def __init__(self):
        super().__init__(Complex(), *DefaultPayloadConverter.default_encoding_payload_converters)


class Squeeze(PayloadCodec):
    async def encode(self, payloads):
        return [
            Payload(metadata={"encoding": b"squeezed"}, data=zlib.compress(p.SerializeToString()))
            for p in payloads
        ]

    async def decode(self, payloads):
        return [Payload.FromString(zlib.decompress(p.data)) for p in payloads]


@activity.defn
async def collect(pid: int) -> complex:
    return complex(pid, 1)


@workflow.defn
class Triage:
    @workflow.run
    async def run(self, folder: str) -> complex:
        request = DiagnoseRequest(alert=Alert(name="HighCPU", host="web-1"), recording=folder)
        child = f"{workflow.info().workflow_id}-child"
        report = await workflow.execute_child_workflow(DiagnoseWorkflow.run, request, id=child)
        pid = report.cause.subject.pid
        return await workflow.execute_activity(
            collect, pid, start_to_close_timeout=timedelta(seconds=10)
        )


@workflow.defn
class Return:
    @workflow.run
    async def run(self, charge: str) -> str:
        asked = Refund(payment=charge, amount=3000, currency="USD", provider="stripe")
        report = await run_action(asked, key=f"return-{charge}", requester="shop")
        return f"{report.status} {report.provider_ref}"
