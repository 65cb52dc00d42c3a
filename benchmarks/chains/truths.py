"""The words in which faults say what is true."""

from chains.cases import Culprit, Place, Truth
from support.stack.server import Server

SERVICE, HOST = Place(type="service", id="^shop$"), Place(type="host")
POSTGRES, MYSQL = Place(type="postgres", id="^main$"), Place(type="mysql", id="^legacy$")
REDIS = Place(type="redis", id="^cache$")
NOTHING = Truth()

DOWN = r"down|refus|not running|not listening|nothing.{0,20}listen|unreachable|stopped|no process"
HUNG = r"hung|hang|frozen|stopped|timed? ?-?out|not answer|n't answer|no answer|unresponsive"
BUSY = r"busy|saturat|exhaust|max_children|workers|slow|" + HUNG
READ_ONLY = r"read.?only|refuses writes"
NO_SUCH_NAME = r"resol|dns|not known|nxdomain"


def endpoint(server: Server) -> Place:
    return Place(type="endpoint", id=rf":{server.port}\b")


def number(value: int) -> str:
    return rf"(?<![\d.]){value}(?!\.?\d)"


def at(places: Place | list[Place], *patterns: str) -> Culprit:
    return Culprit(places=places if isinstance(places, list) else [places], patterns=list(patterns))


def caused(*culprits: Culprit, through: Place | None = None) -> Truth:
    """`through` is a target between the application and the culprit."""
    return Truth(culprits=list(culprits), path=[through] if through else [])
