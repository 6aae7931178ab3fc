"""`stopwatch.py CPU,CPU COMMAND...` runs a command, and prints its seconds, CPU time and peak KiB.

Linux starts a child's peak memory at its parent's, so the parent has to be a program this small.
"""

import os
import sys
import time

if __name__ == "__main__":
    cpus, *command = sys.argv[1:]
    os.sched_setaffinity(0, map(int, cpus.split(",")))
    output_to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]
    start = time.perf_counter()
    child = os.posix_spawn(command[0], command, os.environ, file_actions=output_to_stderr)
    _, status, usage = os.wait4(child, 0)
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
    sys.exit(os.waitstatus_to_exitcode(status))
