"""`make clusters`: breaks a real Kubernetes cluster, has each page diagnosed, and scores that."""

import argparse
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from fnmatch import fnmatch
from pathlib import Path

import pytest

from chains.cases import Run
from clusters import runner, stage, table
from clusters.faults import FAULTS
from clusters.scoring import score
from support.cluster import Cluster
from support.cluster.programs import CONDA
from temporary_server import temporary_server


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make clusters ARGS=", description=__doc__)
    add = parser.add_argument
    add("--faults", nargs="+", default=["*"], help="names or patterns; by default, all")
    add("--out", type=Path, default=Path("build/clusters"), help="for recordings and reports")
    add("--together", type=int, default=45, help="how many faults are in place at once")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--replay", action="store_true", help="score the recordings in --out with today's checks")
    add("--no-diagnosis", action="store_true", help="only see that each fault has its symptom")
    add("--hold", nargs="+", metavar="FAULT", help="cause these, and keep them until Ctrl-C")
    given = parser.parse_args()
    given.out = given.out.absolute() / ("symptoms" if given.no_diagnosis else "")
    patterns = given.hold or given.faults
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in FAULTS):
            parser.error(f"no fault is named {pattern}. Choose from: {', '.join(FAULTS)}")
    given.faults = [name for name in FAULTS if any(fnmatch(name, p) for p in patterns)]
    if given.together < 1:
        parser.error("--together must be at least 1")
    if given.hold and len(stage.waves(given.faults, len(FAULTS))) > 1:
        parser.error("a fault of the node or the control plane must be held by itself")
    return given


def _runs(given: argparse.Namespace, stack: ExitStack) -> Iterator[Run]:
    temporal = None if given.no_diagnosis else stack.enter_context(temporary_server())
    if given.replay:
        yield from (runner.replayed(given.out / name, temporal) for name in given.faults)
        return
    cluster = stack.enter_context(Cluster())
    kubeconfig = stage.prepare(cluster)
    for wave in stage.waves(given.faults, given.together):
        with stage.staged(cluster, wave) as faults:
            # One at a time, so that no diagnosis slows another.
            yield from (runner.live(fault, given.out, kubeconfig, temporal) for fault in faults)


def _hold(names: list[str]) -> None:
    with suppress(KeyboardInterrupt), Cluster() as cluster:
        kubeconfig, config = stage.prepare(cluster), runner.write_config(cluster.node.folder)
        with stage.staged(cluster, names) as faults:
            print(f'export KUBECONFIG={cluster.kubeconfig} PATH="{CONDA}:$PATH"')
            for fault in faults:
                print(f"\n# {fault.run.fault}, in {fault.scene.name}. {fault.run.invalid or ''}")
                if not fault.run.invalid:
                    (folder := cluster.node.folder / fault.scene.name).mkdir()
                    page = shlex.join(fault.page(folder))
                    print(f"KUBECONFIG={kubeconfig} firsthand diagnose --config {config} {page}")
            print("\n# Ctrl-C removes the cluster.", flush=True)
            signal.pause()


def _progress(run: Run, diagnosed: bool) -> str:
    if run.invalid:
        return f"not scored: {run.invalid}"
    if not diagnosed:
        return "as intended"
    return f"{'right' if score(run).right else 'missed'} in {run.seconds:.1f} s"


def _measure(given: argparse.Namespace) -> list[str]:
    """Prints the figures, and returns what fell short."""
    valid = {}
    try:
        with ExitStack() as stack, closing(_runs(given, stack)) as runs:
            for run in runs:
                print(f"{run.fault}: {_progress(run, not given.no_diagnosis)}", flush=True)
                if not run.invalid:
                    valid[run.fault] = run
    except KeyboardInterrupt:
        print("Stopped. What was scored so far:")
    problems = [f"{name} was not scored." for name in given.faults if name not in valid]
    if valid and not given.no_diagnosis:
        scores = [score(run) for run in valid.values()]
        misses = [table.miss(score) for score in scores if not score.right]
        print("", *misses, "", table.table(scores), sep="\n")
        problems += [f"Target missed: {target}." for target in table.missed_targets(scores)]
    return problems


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = _arguments()
    try:
        if given.hold:
            _hold(given.faults)
        else:
            sys.exit("\n".join(_measure(given)) or None)
    except (pytest.skip.Exception, pytest.fail.Exception) as reason:
        sys.exit(f"No cluster: {reason}")


if __name__ == "__main__":
    main()
