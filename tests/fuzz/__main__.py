import argparse
import sys
from pathlib import Path

from fuzz import sanitized

parser = argparse.ArgumentParser(prog="make fuzz ARGS=")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--cases", type=int, default=100_000)
given = parser.parse_args()
module = sanitized.build(Path("build/sanitized"), optimised=True)
sys.exit(not sanitized.run(module, given.seed, given.cases))
