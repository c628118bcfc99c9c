"""Time each feature through each interface, with its peers in the same run."""

import argparse
from importlib import import_module

from threadpoolctl import threadpool_limits

from benchmarks.rows import print_table

SUITES = ["separation", "limits", "tracking", "optimize", "command_line", "service"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES)
parser.add_argument("--quick", action="store_true", help="check that everything runs")
options = parser.parse_args()
suites = [import_module(f"benchmarks.{name}") for name in options.only]
with threadpool_limits(1):
    print_table(row for suite in suites for row in suite.run(options.quick))
