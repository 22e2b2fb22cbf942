"""Time Python peers for `go run ./bench`: a JSON request a line in, a JSON reply a line out.

usage: serve.py THREADS
"""

import json
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable


def limit_threads(threads: int) -> None:
    """Set thread counts before any library loads. JAX has no setting, and goes by the cores it may use."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = str(threads)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they could hold OpenBLAS to older instructions
        os.environ.pop(name, None)


def measure_median_seconds(work: Callable[[], object], seconds: float) -> float:
    """Seconds a call, after one call that may compile. Short calls are timed in groups to hide the clock's cost."""
    work()
    samples: list[float] = []
    group, deadline = 1, time.perf_counter() + seconds
    while len(samples) < 3 or time.perf_counter() < deadline:
        start_time = time.perf_counter()
        for _ in range(group):
            work()
        elapsed = time.perf_counter() - start_time
        samples.append(elapsed / group)
        if elapsed < 1e-3:
            group *= 2
    return statistics.median(samples)


def main() -> None:
    threads = int(sys.argv[1])
    limit_threads(threads)
    warnings.simplefilter("ignore")
    from engines import ENGINES, Job

    for line in sys.stdin:
        request = json.loads(line)
        job = Job(request["widths"], request["batch"], request["rows"], threads)
        reply: dict[str, float | str]
        try:
            work = ENGINES[request["engine"]](job)
            reply = {"seconds": measure_median_seconds(work.run, request["seconds"]) / work.steps, "version": work.version}
        except Exception as error:  # noqa: BLE001 - a missing or failing peer must not end the others
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
