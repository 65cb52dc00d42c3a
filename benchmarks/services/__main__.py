"""`make services`: breaks one of eight services, and scores the diagnosis of the front's page."""

from chains.command import Suite, main
from services import runner
from services.faults import FAULTS

if __name__ == "__main__":
    main(Suite("services", __doc__, FAULTS, runner.live))
