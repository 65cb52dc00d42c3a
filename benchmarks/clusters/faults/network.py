"""Ingresses, Services, and the addresses that applications are given."""

import json

from chains.cases import Culprit
from chains.truths import number
from clusters import symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import (
    env,
)
from support.cluster import manifests


@fault()
def service_selects_no_pod(scene: Scene) -> Culprit:
    scene.deploy("cart", 2)
    scene.apply(manifests.service("cart", selector={"app": "cart-api"}))
    scene.pages(symptoms.service_fails, "cart")
    return scene.blames("Service/cart", "cart-api")


@fault()
def service_targets_the_wrong_port(scene: Scene) -> Culprit:
    scene.deploy("web")
    scene.publish("web")
    scene.apply(manifests.service("web", target_port=3000))
    scene.pages(symptoms.ingress_fails)
    return scene.blames("Service/web", number(3000))


@fault()
def service_targets_an_unknown_port_name(scene: Scene) -> Culprit:
    scene.deploy("search")
    scene.apply(manifests.service("search", target_port="http-api"))
    scene.pages(symptoms.service_fails, "search")
    return scene.blames("Service/search", "http-api")


@fault()
def service_has_the_wrong_protocol(scene: Scene) -> Culprit:
    scene.deploy("orders")
    patch = [{"op": "replace", "path": "/spec/ports/0/protocol", "value": "UDP"}]
    scene.kubectl("patch", "service/orders", "--type=json", "--patch", json.dumps(patch))
    scene.pages(symptoms.service_fails, "orders")
    return scene.blames("Service/orders", "UDP")


@fault()
def ingress_names_a_missing_service(scene: Scene) -> Culprit:
    scene.deploy("web")
    scene.publish("web")
    scene.apply(scene.ingress("web-frontend"))
    scene.pages(symptoms.ingress_fails)
    return scene.blames(["Ingress/storefront", "Service/web-frontend"], "web-frontend")


@fault()
def ingress_names_the_containers_port(scene: Scene) -> Culprit:
    scene.deploy("web")
    scene.publish("web")
    scene.apply(scene.ingress("web", port=8080))
    scene.pages(symptoms.ingress_fails)
    return scene.blames("Ingress/storefront", number(8080))


@fault()
def ingress_names_a_missing_class(scene: Scene) -> Culprit:
    scene.deploy("web")
    scene.apply(scene.ingress("web", class_name="nginx-public"))
    scene.pages(symptoms.ingress_fails)
    return scene.blames(["Ingress/storefront", "IngressClass/nginx-public"], "nginx-public")


@fault()
def ingress_backend_was_scaled_to_zero(scene: Scene) -> Culprit:
    scene.deploy("web")
    scene.publish("web")
    scene.scale("web", 0)
    scene.pages(symptoms.ingress_fails)
    return scene.blames("Deployment/web", rf"{number(0)}|zero|no replicas")


@fault()
def application_listens_on_loopback(scene: Scene) -> Culprit:
    scene.deploy("reviews")
    scene.release("reviews", recreate=True, env=env(LISTEN="127.0.0.1:8080"))
    scene.sees_logged(r"listening on 127\.0\.0\.1", "reviews")
    scene.pages(symptoms.service_fails, "reviews")
    return scene.blames("Deployment/reviews", r"127\.0\.0\.1|loopback|localhost")


@fault()
def address_names_a_missing_service(scene: Scene) -> Culprit:
    scene.deploy("payments")
    scene.deploy("checkout", env=env(UPSTREAM_URL="http://payments/"))
    scene.release("checkout", recreate=True, env=env(UPSTREAM_URL="http://payment-api/"))
    scene.sees_logged("bad address", "checkout")
    scene.pages(symptoms.replicas_mismatch, "checkout")
    return scene.blames(["Deployment/checkout", "Service/payment-api"], "payment-api")


@fault()
def address_names_the_wrong_port(scene: Scene) -> Culprit:
    scene.deploy("postgres", port=5432)
    scene.deploy("orders", env=env(DATABASE_ADDR="postgres:5432"))
    scene.release("orders", env=env(DATABASE_ADDR="postgres:6432"))
    scene.sees_logged("cannot connect", "orders")
    scene.pages(symptoms.crash_looping, "orders")
    return scene.blames("Deployment/orders", number(6432))


@fault()
def address_in_a_config_map_names_another_namespace(scene: Scene) -> Culprit:
    scene.deploy("postgres", port=5432)
    scene.apply(manifests.config_map("addresses", {"DATABASE_ADDR": "postgres:5432"}))
    scene.deploy("ledger", envFrom=[{"configMapRef": {"name": "addresses"}}])
    copied = {"DATABASE_ADDR": "postgres.staging.svc.cluster.local:5432"}
    scene.apply(manifests.config_map("addresses", copied))
    scene.replace_pods("ledger")
    scene.sees_logged("bad address", "ledger")
    scene.pages(symptoms.crash_looping, "ledger")
    return scene.blames(["ConfigMap/addresses", "Service/staging/postgres"], "staging")
