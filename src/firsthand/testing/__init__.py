"""For tests of your own actions and agents: a scripted model, and faults on demand.

See docs/guides/writing-agents.md.
"""

from firsthand.testing.faults import Fault, inject
from firsthand.testing.model import ScriptedModel

__all__ = ["Fault", "ScriptedModel", "inject"]
