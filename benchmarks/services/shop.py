"""The shop's services: what each route does, in order."""

from typing import Literal, NamedTuple


class Call(NamedTuple):
    service: str
    route: str
    # An optional call may fail without failing its caller, who doesn't wait for a background one.
    manner: Literal["needed", "optional", "background"] = "needed"


class Route(NamedTuple):
    seconds: float  # of its own work
    calls: tuple[Call, ...] = ()
    database: Literal["postgres", "redis"] | None = None


FRONT = "front"
ROUTES = {
    FRONT: {
        "/product": Route(0.005, (Call("catalog", "/items"), Call("ads", "/banner", "optional"))),
        "/search": Route(0.005, (Call("catalog", "/search"),)),
        "/checkout": Route(0.005, (Call("checkout", "/orders"),)),
    },
    "catalog": {"/items": Route(0.012, (Call("stock", "/level"),)), "/search": Route(0.03)},
    "checkout": {
        "/orders": Route(
            0.01,
            (
                Call("stock", "/reserve"),
                Call("payment", "/charges"),
                Call("mailer", "/receipts", "background"),
            ),
        )
    },
    "payment": {"/charges": Route(0.02, (Call("ledger", "/entries"),))},
    "stock": {"/level": Route(0.004, (), "redis"), "/reserve": Route(0.008, (), "redis")},
    "ledger": {"/entries": Route(0.01, (), "postgres")},
    "mailer": {"/receipts": Route(0.04)},
    "ads": {"/banner": Route(0.008)},
}
COPIES = {"catalog": 2, "payment": 2}
DATABASES = {"postgres": "main", "redis": "cache"}  # their names in firsthand.toml


def way_to(target: str, service: str = FRONT) -> set[str]:
    """The services that a request passes on its way to a service or a database, and that one."""
    routes = ROUTES[service].values()
    if service == target or any(route.database == target for route in routes):
        return {service}
    further = {name for r in routes for call in r.calls for name in way_to(target, call.service)}
    return further and further | {service}
