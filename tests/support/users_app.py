"""A user's own Temporal application, with a type that needs their own converter."""

from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.common.v1 import Payload
from temporalio.converter import (
    CompositePayloadConverter,
    DefaultPayloadConverter,
    EncodingPayloadConverter,
)

from firsthand import Alert, DiagnoseRequest, DiagnoseWorkflow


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
