"""Faults at the front: nginx, HAProxy, TLS and DNS."""

import socket
from datetime import UTC, datetime, timedelta

from chains.cases import Place, Truth
from chains.faults.common import ROOMY, TIMED
from chains.registry import fault
from chains.scene import Scene
from chains.truths import DOWN, NO_SUCH_NAME, SERVICE, at, caused, endpoint, number
from support.servers import free_port


@fault()
def nginx_stopped(scene: Scene) -> Truth:
    scene.start(postgres=True).proxy.stop()
    return caused(at(SERVICE, DOWN))


@fault()
def nginx_upstream_has_the_wrong_port(scene: Scene) -> Truth:
    stack, port = scene.start(redis=True), free_port()
    stack.proxy.edit(stack.app.address, f"127.0.0.1:{port}")
    return caused(at([SERVICE, Place(type="endpoint", id=rf":{port}\b")], f"{DOWN}|{number(port)}"))


@fault()
def nginx_rate_limit_too_low(scene: Scene) -> Truth:
    zone = "limit_req_zone $binary_remote_addr zone=visitors:1m rate=4r/s;"
    proxy = scene.start(postgres=True, proxy={"http": zone}).proxy
    proxy.edit("location / {", "location / {\n      limit_req zone=visitors;")
    return caused(at(SERVICE, "limit"))


@fault()
def nginx_out_of_worker_connections(scene: Scene) -> Truth:
    proxy = scene.start(proxy={"connections": 24}).proxy
    for _ in range(22):
        client = scene.lab.enter_context(socket.create_connection(("127.0.0.1", proxy.port)))
        client.sendall(b"GET /about HTTP/1.1\r\n")
    return caused(at(SERVICE, "connections"))


@fault()
def nginx_left_in_maintenance(scene: Scene) -> Truth:
    proxy = scene.start(redis=True, proxy=TIMED).proxy
    proxy.edit("location / {", "location / {\n      return 503;")
    return caused(at(SERVICE, "return|itself|maintenance|config|own|no upstream|without"))


@fault()
def haproxy_servers_left_in_maintenance(scene: Scene) -> Truth:
    proxy = scene.start(haproxy=True, copies=2).proxy
    for name in ("app1", "app2"):
        proxy.command(f"set server shop/{name} state maint")
    return caused(at(SERVICE, "maint|disabled"))


@fault()
def haproxy_maxconn_too_low(scene: Scene) -> Truth:
    stack = scene.build(haproxy=True, app=ROOMY, proxy={"each": "check maxconn 30"})
    stack.app.deploy("if path != '/health':\n    time.sleep(0.15)")
    scene.serve()
    stack.proxy.command("set maxconn server shop/app1 1")
    return caused(at(SERVICE, "maxconn|queue"))


@fault()
def tls_certificate_expired(scene: Scene) -> Truth:
    proxy, now = scene.start(postgres=True, proxy={"tls": True}).proxy, datetime.now(UTC)
    proxy.certify(not_before=now - timedelta(days=90), not_after=now - timedelta(minutes=5))
    return caused(at(SERVICE, "expire"))


@fault()
def tls_certificate_for_another_name(scene: Scene) -> Truth:
    scene.start(proxy={"tls": True}).proxy.certify("staging.example.com")
    return caused(at(SERVICE, "cert|tls", "name|mismatch|not valid for|staging"))


@fault()
def tls_chain_missing(scene: Scene) -> Truth:
    scene.start(redis=True, proxy={"tls": True} | TIMED).proxy.certify(chain=False)
    return caused(at(SERVICE, "chain|intermediate|issuer"))


@fault()
def dns_name_of_the_site_is_gone(scene: Scene) -> Truth:
    stack = scene.start()
    stack.url = scene.load.url = f"http://shop.invalid:{stack.proxy.port}"
    return caused(at(SERVICE, NO_SUCH_NAME))


@fault()
def dns_name_of_a_dependency_is_gone(scene: Scene) -> Truth:
    stack = scene.start(payments=True, app=ROOMY)
    stack.app.restart(PAYMENTS_URL="http://payments.invalid:8080")
    named = Place(type="endpoint", id=r"payments\.invalid")
    return caused(at([endpoint(stack.app), named], NO_SUCH_NAME))
