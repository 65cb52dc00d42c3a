"""Containers that can't start, crash, or are killed or evicted."""

from chains.cases import Culprit
from clusters import shop, symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import env, mounting, resources, task
from support.cluster import manifests


@fault()
def memory_limit_is_too_low(scene: Scene) -> Culprit:
    cache = env(CACHE_MB="30")
    scene.deploy("pricing", env=cache)
    scene.release("pricing", env=cache, resources=resources(limit="24Mi"))
    scene.sees("OOMKilled")
    scene.pages(symptoms.crash_looping, "pricing")
    return scene.blames("Deployment/pricing", "memory|OOM", "24 ?Mi")


@fault()
def command_is_not_in_the_image(scene: Scene) -> Culprit:
    scene.deploy("cart")
    scene.release("cart", command=["/app/server"])
    scene.sees("/app/server: no such file")
    scene.pages(symptoms.crash_looping, "cart")
    return scene.blames("Deployment/cart", "/app/server")


@fault()
def command_has_an_unknown_flag(scene: Scene) -> Culprit:
    scene.deploy("orders", 2)
    scene.release("orders", command=["shop", "serve"], args=["--verbose", "--log-format=json"])
    scene.sees_logged("not defined: --log-format", "orders")
    scene.pages(symptoms.crash_looping, "orders")
    return scene.blames("Deployment/orders", "log-format")


@fault()
def variable_has_a_bad_value(scene: Scene) -> Culprit:
    scene.deploy("search", env=env(WORKERS="8"))
    scene.release("search", env=env(WORKERS="auto"))
    scene.sees_logged("WORKERS must be", "search")
    scene.pages(symptoms.rollout_stuck, "search")
    return scene.blames("Deployment/search", "WORKERS", "auto")


@fault()
def required_variable_was_dropped(scene: Scene) -> Culprit:
    scene.deploy("shipping")
    scene.release("shipping", env=None)
    scene.sees_logged("REGION is required", "shipping")
    scene.pages(symptoms.crash_looping, "shipping")
    return scene.blames("Deployment/shipping", "REGION")


@fault()
def config_file_has_a_typo(scene: Scene) -> Culprit:
    scene.apply(manifests.config_map("checkout", {"shop.conf": "currency = EUR\ntimeout = 5\n"}))
    scene.deploy("checkout", **mounting("/etc/shop", configMap={"name": "checkout"}))
    scene.apply(manifests.config_map("checkout", {"shop.conf": "currency = EUR\ntimout = 9\n"}))
    scene.kubectl("rollout", "restart", "deployment/checkout")
    scene.sees_logged("unknown setting", "checkout")
    scene.pages(symptoms.crash_looping, "checkout")
    return scene.blames("ConfigMap/checkout", "timout")


@fault()
def image_runs_as_root_but_may_not(scene: Scene) -> Culprit:
    scene.deploy("accounts")
    scene.release("accounts", securityContext={"runAsNonRoot": True})
    scene.sees("image will run as root")
    scene.pages(symptoms.container_waiting, "accounts")
    return scene.blames("Deployment/accounts", "non.?root|as root")


@fault()
def root_filesystem_was_made_read_only(scene: Scene) -> Culprit:
    scene.deploy("reviews")
    scene.release("reviews", securityContext={"readOnlyRootFilesystem": True})
    scene.sees_logged("Read-only file system", "reviews")
    scene.pages(symptoms.crash_looping, "reviews")
    return scene.blames("Deployment/reviews", "read.?only")


@fault()
def init_container_fails(scene: Scene) -> Culprit:
    scene.deploy("orders", pod={"initContainers": [task("schema", "shop", "migrate")]})
    migration = task("schema", "shop", "migrate", "--allow-dirty")
    scene.release("orders", pod={"initContainers": [migration]})
    scene.sees("Back-off restarting failed container schema")
    scene.pages(symptoms.pod_not_ready, "orders")
    return scene.blames("Deployment/orders", "schema|init", "allow-dirty")


@fault()
def init_container_waits_for_a_missing_service(scene: Scene) -> Culprit:
    scene.deploy("postgres", port=5432)
    script = "until nc -w 2 postgresql 5432 </dev/null; do sleep 3; done"
    waiting = task("wait-for-db", "sh", "-c", script)
    scene.apply(shop.deployment("ledger", pod={"initContainers": [waiting]}))
    scene.sees_logged("bad address", "ledger", "wait-for-db")
    scene.pages(symptoms.pod_not_ready, "ledger")
    return scene.blames(["Deployment/ledger", "Service/postgresql"], "postgresql")


@fault()
def evicted_for_a_full_empty_dir(scene: Scene) -> Culprit:
    scratch = mounting("/scratch", emptyDir={"sizeLimit": "8Mi"})
    writes = env(SCRATCH_MB="12", SCRATCH_DIR="/scratch")
    scene.apply(shop.deployment("thumbnails", env=writes, **scratch))
    scene.sees("EmptyDir volume.*exceeds")
    scene.pages(symptoms.pod_failed, "thumbnails")
    return scene.blames("Deployment/thumbnails", "8 ?Mi", "empty.?dir|volume")


@fault()
def evicted_for_ephemeral_storage(scene: Scene) -> Culprit:
    limited = resources() | {"limits": {"ephemeral-storage": "6Mi"}}
    scene.apply(shop.deployment("reports", env=env(SCRATCH_MB="12"), resources=limited))
    scene.sees("Evicted")
    scene.pages(symptoms.pod_failed, "reports")
    return scene.blames("Deployment/reports", "6 ?Mi", "ephemeral")
