"""The clock that the benchmarks share."""

import time


def seconds(function, *arguments):
    """The CPU time of one call."""
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start
