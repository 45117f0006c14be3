"""Runs scenarios on the JDK and on corepool, and shrinks the first on which they differ."""

import argparse
import contextlib
import itertools
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from scenarios import EPILOGUE, Steps, generate, shrink

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILT = ROOT / "build/conformance"
JDK = ["java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", str(BUILT), "Oracle"]
INTERPRETERS = {
    "rust": [str(ROOT / "target/debug/conformance-rust")],
    "c": [str(BUILT / "conformance-c")],
    "python": [sys.executable, str(HERE / "interpreters/python.py")],
}

HANG_SECONDS = 30
LANES = 4


class Pace(NamedTuple):
    delay_millis: int
    """How long to leave a pool alone after a step, in case it only passes through the state."""
    patience_millis: int
    """How long it then has to reach the JDK's state. Only a difference ever uses this up."""


SEARCHING = Pace(0, 10_000)
SHRINKING = Pace(5, 250)
REPLAYING = Pace(50, 10_000)


class Expectation(NamedTuple):
    step: str
    result: str
    state: str


class Difference(NamedTuple):
    language: str
    script: list[Expectation]
    """Up to and including the step that differs."""
    answer: str

    def steps(self) -> Steps:
        return [expectation.step for expectation in self.script]


class Interpreter:
    """A child process that answers each line with a line. It starts when it is first needed."""

    def __init__(self, command: list[str]) -> None:
        self.command = command
        self.process: subprocess.Popen[str] | None = None

    def ask(self, lines: list[str]) -> Iterator[str]:
        """An answer is empty if the process has died, or has hung and been killed."""
        pipe = subprocess.PIPE
        process = self.process or subprocess.Popen(self.command, stdin=pipe, stdout=pipe, text=True)
        self.process = process
        assert process.stdin is not None
        assert process.stdout is not None
        watchdog = threading.Timer(HANG_SECONDS, process.kill)
        watchdog.start()
        try:
            process.stdin.write("".join(f"{line}\n" for line in lines))
            process.stdin.flush()
            for _ in lines:
                yield process.stdout.readline().rstrip("\n")
        finally:
            watchdog.cancel()

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.communicate()
            self.process = None


class Comparer:
    def __init__(self, languages: list[str], pace: Pace) -> None:
        self.jdk = Interpreter(JDK)
        self.subjects = {
            language: Interpreter([*INTERPRETERS[language], *map(str, pace)])
            for language in languages
        }

    def compare(self, steps: Steps) -> Difference | None:
        answers = list(self.jdk.ask(steps + EPILOGUE))
        if not all(answers):
            raise RuntimeError("\n".join(["the JDK gave no answer to:", *steps]))
        script = [Expectation(*answer.split("|")) for answer in answers if answer != "skip"]
        lines = [f"{expected.step}|{expected.state}" for expected in script]
        for language, subject in self.subjects.items():
            for at, answer in enumerate(subject.ask(lines)):
                if answer != f"{script[at].result}|{script[at].state}":
                    subject.close()
                    return Difference(language, script[: at + 1], answer)
        return None

    def close(self) -> None:
        for interpreter in [self.jdk, *self.subjects.values()]:
            interpreter.close()


def search(
    scenarios: dict[str, Steps], languages: list[str], pace: Pace
) -> tuple[int, dict[str, Difference]]:
    """How many scenarios passed, and those that did not. It stops early once one has failed."""
    failures: dict[str, Difference] = {}

    def run_lane(lane: int) -> int:
        passed = 0
        with contextlib.closing(Comparer(languages, pace)) as comparer:
            for name, steps in itertools.islice(scenarios.items(), lane, None, LANES):
                if failures:
                    break
                if difference := comparer.compare(steps):
                    failures[name] = difference
                else:
                    passed += 1
        return passed

    with ThreadPoolExecutor(LANES) as lanes:
        return sum(lanes.map(run_lane, range(LANES))), failures


def minimize(found: Difference) -> Difference:
    """Shrinks in haste, which a busy machine can fool, so the result must fail at leisure too."""
    with contextlib.closing(Comparer([found.language], SHRINKING)) as hasty:

        def failing_part(steps: Steps) -> Steps | None:
            difference = hasty.compare(steps)
            return difference.steps() if difference else None

        smallest = shrink(found.steps(), failing_part)
    with contextlib.closing(Comparer([found.language], REPLAYING)) as patient:
        return patient.compare(smallest) or found


def report(name: str, found: Difference) -> None:
    print(f"{name}: {found.language} differs from the JDK at step {len(found.script)}", flush=True)
    small = minimize(found)
    print(f"after these {len(small.script)} steps:")
    for expected in small.script:
        print(f"    {expected.step:24}# {expected.result}")
    if small.answer:
        expected, (result, state) = small.script[-1], small.answer.split("|")
        javas = [f"result={expected.result}", *expected.state.split()]
        for java, ours in zip(javas, [f"result={result}", *state.split()], strict=True):
            if java != ours:
                print(f"the JDK has {java}, and {small.language} has {ours}")
    else:
        print(f"{small.language} crashed or hung")
    saved = BUILT / "failure.txt"
    saved.write_text("".join(f"{step}\n" for step in small.steps()))
    print(f"to replay: make conformance CONFORMANCE='--replay {saved.relative_to(ROOT)}'")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first scenario's seed")
    parser.add_argument("--count", type=int, default=2000, help="how many scenarios to run")
    parser.add_argument("--replay", type=Path, help="run the steps in this file instead")
    parser.add_argument("--language", action="append", choices=list(INTERPRETERS))
    options = parser.parse_args()

    if options.replay:
        lines = (line.partition("#")[0].strip() for line in options.replay.read_text().splitlines())
        scenarios = {str(options.replay): [line for line in lines if line]}
    else:
        seeds = range(options.seed, options.seed + options.count)
        scenarios = {f"seed {seed}": generate(seed) for seed in seeds}
    pace = REPLAYING if options.replay else SEARCHING
    passed, failures = search(scenarios, options.language or list(INTERPRETERS), pace)
    if failures:
        report(*min(failures.items(), key=lambda failure: len(failure[1].script)))
    print(f"{passed} passed, {len(failures)} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
