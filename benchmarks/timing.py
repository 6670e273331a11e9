"""Timing and reporting shared by the benchmarks."""

import compileall
import subprocess
import sys
import time

import esquadro
import esquadro.compiling  # As in a process that has fitted enough to load the kernels.

# As installing does, so that a checkout starts as quickly as the peers.
compileall.compile_dir(esquadro.__path__[0], quiet=1)

_SLOW_SECONDS = 15
# The peak memory of a child, measured from a fresh parent so that it inherits none of ours.
_MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE).stdout
elapsed = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
sys.stdout.buffer.write(b"%f %d\\n" % (elapsed, peak >> (20 if sys.platform == "darwin" else 10)))
sys.stdout.buffer.write(output)
"""


def best_time(function, seconds=1.5):
    """The quickest of at least three calls, after one to warm up; or that one, if very slow."""
    start = time.perf_counter()
    function()
    if (first := time.perf_counter() - start) > _SLOW_SECONDS:
        return first
    time.sleep(0.3)  # Another library's idle threads spin for a while.
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def run_python(*arguments, repeats=3):
    """The best time of a whole process, its peak memory in MB (0 on Windows), and its output."""
    command, runs = [sys.executable, *map(str, arguments)], []
    for _ in range(repeats):
        if sys.platform == "win32":
            start = time.perf_counter()
            output = subprocess.check_output(command)
            runs.append((time.perf_counter() - start, 0, output))
        else:
            measured = subprocess.check_output([sys.executable, "-c", _MEASURED, *command])
            figures, _, output = measured.partition(b"\n")
            runs.append((float(figures.split()[0]), int(figures.split()[1]), output))
    return min(run[0] for run in runs), max(run[1] for run in runs), runs[0][2]


def spell(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} us"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def report(peer, theirs, ours, at_least=None, at_most=None):
    """One line: how many times faster we are, or, given `at_most`, how many times as long."""
    ratio = ours / theirs if at_most else theirs / ours
    line = f"  {peer:<42}{spell(theirs):>10}  {ratio:6.2f}x {'its time' if at_most else 'faster  '}"
    if target := at_least or at_most:
        met = ratio <= target if at_most else ratio >= target
        line += f"  target {target}x: {'met' if met else 'MISSED'}"
    print(line.rstrip(), flush=True)
