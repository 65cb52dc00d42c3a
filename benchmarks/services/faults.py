"""The faults. Each starts the shop, lets it run healthy, breaks it, and returns what is true."""

from functools import partial

from chains import registry
from chains.cases import Place, Truth
from chains.truths import NOTHING, at
from services.scene import RATE, Scene
from services.shop import DATABASES, way_to

FAULTS: dict[str, registry.Fault] = {}
fault = partial(registry.fault, into=FAULTS)


def _place(name: str) -> Place:
    if name in DATABASES:
        return Place(type=name, id=f"^{DATABASES[name]}$")
    return Place(type="service", id=f"^{name}$")


def _caused_by(culprit: str) -> Truth:
    path = [_place(name) for name in sorted({culprit, *way_to(culprit)})]
    return Truth(culprits=[at(_place(culprit))], path=path)


def _after_the_baseline(scene: Scene, where: str, **what: object) -> Truth:
    scene.start()
    scene.baseline()
    scene.inject(where, **what)
    return _caused_by(where.partition("-")[0])


@fault("slow")
def delay_in_the_front_itself(scene: Scene) -> Truth:
    return _after_the_baseline(scene, "front", delay=0.3)


@fault("slow")
def delay_in_the_middle(scene: Scene) -> Truth:
    return _after_the_baseline(scene, "checkout", delay=0.35)


@fault("slow")
def delay_three_calls_deep(scene: Scene) -> Truth:
    return _after_the_baseline(scene, "ledger", delay=0.4)


@fault("slow")
def delay_in_a_service_with_two_callers(scene: Scene) -> Truth:
    return _after_the_baseline(scene, "stock", delay=0.25)


@fault("slow")
def delay_on_the_network(scene: Scene) -> Truth:
    scene.start(proxied="ledger")
    scene.baseline()
    scene.proxy.delay = 0.2
    return _caused_by("ledger")


@fault()
def errors_in_the_middle(scene: Scene) -> Truth:
    return _after_the_baseline(scene, "catalog", failing=0.4)


@fault()
def errors_three_calls_deep(scene: Scene) -> Truth:
    return _after_the_baseline(scene, "ledger", failing=0.7)


@fault()
def bad_version_fails(scene: Scene) -> Truth:
    scene.start(releases=["payment"])
    scene.baseline()
    scene.deploy("payment", failing=1)
    return _caused_by("payment")


@fault("slow")
def bad_version_is_slow(scene: Scene) -> Truth:
    scene.start(releases=["catalog"])
    scene.baseline()
    scene.deploy("catalog", delay=0.4)
    return _caused_by("catalog")


@fault("slow")
def one_instance_is_slow(scene: Scene) -> Truth:
    return _after_the_baseline(scene, "payment-1", delay=0.6)


@fault()
def one_instance_fails(scene: Scene) -> Truth:
    return _after_the_baseline(scene, "catalog-2", failing=0.8)


@fault("slow")
def one_route_is_slow(scene: Scene) -> Truth:
    return _after_the_baseline(scene, "catalog", route="/search", delay=0.4)


@fault()
def one_route_fails(scene: Scene) -> Truth:
    return _after_the_baseline(scene, "stock", route="/reserve", failing=0.8)


@fault("slow")
def overload_of_one_worker(scene: Scene) -> Truth:
    """It can serve 11 a second. It had 4, and gets 12."""
    scene.start(one_worker="ledger")
    scene.inject("ledger", delay=0.08)
    scene.baseline()
    scene.traffic(RATE * 2 / 3, "/checkout")
    return _caused_by("ledger")


@fault()
def postgres_table_is_locked(scene: Scene) -> Truth:
    scene.start()
    scene.baseline()
    scene.postgres.session("BEGIN", "LOCK orders", name="migration")
    return _caused_by("postgres")


@fault()
def redis_writes_are_paused(scene: Scene) -> Truth:
    scene.start()
    scene.baseline()
    scene.redis.command("CLIENT", "PAUSE", 80_000, "WRITE")
    return _caused_by("redis")


@fault("slow", trap=True)
def a_slower_service_that_nobody_waits_for(scene: Scene) -> Truth:
    truth = _after_the_baseline(scene, "payment", delay=0.3)
    scene.inject("mailer", delay=1.5)
    return truth


@fault("slow", trap=True)
def a_service_that_was_always_slower(scene: Scene) -> Truth:
    scene.start()
    scene.inject("catalog", route="/search", delay=0.4)
    scene.baseline()
    scene.inject("ledger", delay=0.7)
    return _caused_by("ledger")


@fault(trap=True)
def errors_that_were_always_there(scene: Scene) -> Truth:
    scene.start()
    scene.inject("ads", failing=0.9)
    scene.inject("catalog", route="/search", failing=0.1)
    scene.baseline()
    scene.inject("payment", failing=0.7)
    return _caused_by("payment")


@fault(trap=True)
def new_errors_that_the_caller_ignores(scene: Scene) -> Truth:
    truth = _after_the_baseline(scene, "checkout", failing=0.6)
    scene.inject("ads", failing=1)
    return truth


@fault("slow", trap=True)
def a_harmless_deploy_just_before(scene: Scene) -> Truth:
    scene.start(releases=["checkout"])
    scene.baseline(short_by=2)
    scene.deploy("checkout")
    scene.baseline()
    scene.inject("stock", delay=0.3)
    return _caused_by("stock")


@fault("none")
def healthy(scene: Scene) -> Truth:
    scene.start()
    scene.baseline()
    return NOTHING


@fault("none")
def healthy_after_a_deploy_with_old_errors(scene: Scene) -> Truth:
    scene.start(releases=["payment"])
    scene.inject("ads", failing=0.5)
    scene.baseline()
    scene.deploy("payment")
    return NOTHING


@fault("none")
def healthy_under_more_traffic(scene: Scene) -> Truth:
    scene.start()
    scene.baseline()
    scene.traffic(RATE, "/search", "/product", "/checkout")
    return NOTHING


@fault("none")
def healthy_while_background_work_is_slow(scene: Scene) -> Truth:
    _after_the_baseline(scene, "mailer", delay=1)
    return NOTHING
