"""`make chains`: breaks a real stack, has the page at its front diagnosed, and scores that."""

from chains import runner
from chains.command import Suite, main
from chains.faults import FAULTS

if __name__ == "__main__":
    main(Suite("chains", __doc__, FAULTS, runner.live))
