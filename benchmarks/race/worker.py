"""One contender in a process of its own: python -m benchmarks.race.worker MODULE FUNCTION JSON

It prints the numbers of its first run at once, and those of its second; then for each line that it
reads, the median seconds of a short burst.
"""

import importlib
import json
import statistics
import sys
import time

_BURST_SECONDS = 0.2

module, function, arguments = sys.argv[1:]
run = getattr(importlib.import_module(f"benchmarks.race.{module}"), function)(
    *json.loads(arguments)
)
for _ in range(2):
    print(json.dumps(run().tolist()), flush=True)
for _ in sys.stdin:
    times = []
    while sum(times) < _BURST_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    print(statistics.median(times), flush=True)
