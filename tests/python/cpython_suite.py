"""Runs the thread-pool tests of this interpreter's `test_concurrent_futures` against corepool.

Run it with the Python of a throwaway virtual environment. Some of the tests start isolated
interpreters, which only a `.pth` file in that environment can reach.
"""

import collections
import subprocess
import sys
import sysconfig
import tempfile
import unittest
from pathlib import Path

REPLACE = """
import concurrent.futures, os
import corepool

def record(executor, label):
    initialize = executor.__init__

    def __init__(self, *args, **kwargs):
        with open({log!r}, "a") as log:
            print(label, os.getpid(), file=log)
        initialize(self, *args, **kwargs)

    executor.__init__ = __init__

record(concurrent.futures.ThreadPoolExecutor, "standard")
record(corepool.ThreadPoolExecutor, "corepool")
concurrent.futures.ThreadPoolExecutor = corepool.ThreadPoolExecutor
"""

FEWEST_TESTS = 60
FEWEST_PROCESSES = 5


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def run_tests():
    everything = unittest.defaultTestLoader.loadTestsFromName("test.test_concurrent_futures")
    wanted = ("ThreadPool", "FutureTests")
    tests = [test for test in flatten(everything) if type(test).__name__.startswith(wanted)]
    result = unittest.TextTestRunner().run(unittest.TestSuite(tests))
    assert result.wasSuccessful()
    assert result.skipped == []
    assert result.testsRun >= FEWEST_TESTS


def main():
    assert sys.prefix != sys.base_prefix, "this needs a virtual environment"
    site = Path(sysconfig.get_path("purelib"))
    module, hook = site / "use_corepool.py", site / "use_corepool.pth"
    with tempfile.NamedTemporaryFile("r") as log:
        try:
            module.write_text(REPLACE.format(log=log.name))
            hook.write_text("import use_corepool\n")
            subprocess.run([sys.executable, "-I", __file__, "--run"], check=True, timeout=600)
        finally:
            hook.unlink()
            module.unlink()
        processes = collections.defaultdict(list)
        for label, pid in map(str.split, log):
            processes[label].append(pid)
    ours = processes["corepool"]
    print(f"{len(ours)} corepool executors were made, in {len(set(ours))} processes")
    assert processes["standard"] == []
    assert len(set(ours)) >= FEWEST_PROCESSES


if __name__ == "__main__":
    run_tests() if sys.argv[1:] == ["--run"] else main()
