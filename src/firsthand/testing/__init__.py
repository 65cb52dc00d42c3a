"""For tests of your own integrations, actions and agents: recordings, a scripted model, and faults.

See docs/reference/integration-api.md and docs/guides/writing-agents.md.
"""

from firsthand.diagnosis.registry import also_installed
from firsthand.testing.faults import Fault, inject
from firsthand.testing.model import ScriptedModel
from firsthand.testing.recordings import record, replay

__all__ = ["Fault", "ScriptedModel", "also_installed", "inject", "record", "replay"]
