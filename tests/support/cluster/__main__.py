"""Starts a cluster, and keeps it until Ctrl-C."""

import signal
import sys
from contextlib import suppress

import pytest

from support.cluster import Cluster
from support.cluster.programs import CONDA

signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    with suppress(KeyboardInterrupt), Cluster() as cluster:
        print(f'export KUBECONFIG={cluster.kubeconfig} PATH="{CONDA}:$PATH"')
        print(f"# Its logs are in {cluster.logs}. Ctrl-C removes it.", flush=True)
        signal.pause()
except (pytest.skip.Exception, pytest.fail.Exception) as reason:
    sys.exit(f"No cluster: {reason}")
