"""A mark in the embedded server's namespace, by which any worker can tell that it is on it."""

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, UpdateNamespaceRequest
from temporalio.client import Client

_KEY, _VALUE = "firsthand", "embedded"


async def is_on(client: Client) -> bool:
    request = DescribeNamespaceRequest(namespace=client.namespace)
    found = await client.workflow_service.describe_namespace(request)
    return found.namespace_info.data.get(_KEY) == _VALUE


async def put(client: Client) -> None:
    if not await is_on(client):
        request = UpdateNamespaceRequest(namespace=client.namespace)
        request.update_info.data[_KEY] = _VALUE
        await client.workflow_service.update_namespace(request)
