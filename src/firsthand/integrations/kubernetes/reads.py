"""What a diagnosis may read."""

from firsthand.integrations.kubernetes.kinds import KINDS

# It gets and lists these, and gets pods/log. It reads a Secret's keys only where it is allowed to.
NEEDED = tuple(kind for kind in KINDS.values() if kind.name != "Secret")
