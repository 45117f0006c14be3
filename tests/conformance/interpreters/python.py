"""Runs conformance steps on the Python package. See ../README.md."""

import logging
import queue
import sys
import threading
import time

import corepool

HOUR = 3600
PAUSE = 20e-6
VERDICTS = ["abort", "caller_runs", "discard", "discard_oldest"]


class Job:
    def __init__(self, number, sleeps):
        self.number = number
        self.sleeps = sleeps
        self.body = "unstarted"
        self.gate = queue.SimpleQueue()
        self.future = None

    def __call__(self):
        if self.perform():
            raise ArithmeticError(self.number)
        return self.number

    def perform(self):
        """Says whether the task is to fail."""
        if threading.current_thread() is threading.main_thread():
            self.body = "caller"
            return self.number % 2 == 1
        self.body = "running"
        try:
            fails = corepool.sleep(HOUR) if self.sleeps else self.gate.get()
        except corepool.Interrupted:
            fails = True
        self.body = "interrupted" if corepool.interrupted() else "left"
        return fails

    def outcome(self):
        if self.future is None:
            return "none"
        if self.future.cancelled():
            return "cancelled"
        if not self.future.done():
            return "running" if self.future.running() else "queued"
        match self.future.exception():
            case None:
                return f"returned{self.future.result()}"
            case corepool.RejectedError(reason=reason):
                return reason.value
            case error:
                return f"threw{error}"


class Scenario:
    def __init__(self, core, most, capacity):
        self.jobs = {}
        self.reported = []
        self.pool = corepool.ThreadPoolExecutor(
            int(most),
            core_workers=int(core),
            queue_capacity=int(capacity) if capacity.isdigit() else None,
            growth="queue_first",
            keep_alive=HOUR,
            on_error=self.reported.append,
        )

    def step(self, words):
        match words:
            case ["new", *_]:
                pass
            case ["submit" | "execute" as verb, number, priority, body]:
                job = self.jobs[number] = Job(int(number), body == "sleeps")
                try:
                    job.future = getattr(self.pool.options(priority=int(priority)), verb)(job)
                except corepool.RejectedError as refusal:
                    return refusal.reason.value
            case ["finish" | "fail" as verb, number]:
                self.jobs[number].gate.put(verb == "fail")
            case ["cancel" | "interrupt" as verb, number]:
                future = self.jobs[number].future
                # As in the standard library, cancel() is also true of a future cancelled earlier.
                was_cancelled = future.cancelled()
                return int(future.cancel(interrupt=verb == "interrupt")) - was_cancelled
            case ["resize", core, most]:
                return self.change(core_workers=int(core), max_workers=int(most))
            case ["keep_alive", millis]:
                return self.change(keep_alive=int(millis) / 1000)
            case ["core_timeout", flag]:
                return self.change(allow_core_timeout=flag == "1")
            case ["policy", "block"]:
                return self.change(rejection="block", block_timeout=0.001)
            case ["policy", "callback"]:
                return self.change(rejection=judge)
            case ["policy", name]:
                return self.change(rejection=name)
            case ["prestart"]:
                return int(self.pool.prestart_core_worker())
            case ["prestart_all"]:
                return self.pool.prestart_all_core_workers()
            case ["shutdown"]:
                self.pool.shutdown(wait=False)
            case ["shutdown_now"]:
                unstarted = self.pool.shutdown_now()
                return "unstarted" + "".join(f" {task.fn.number}" for task in unstarted)
            case _:
                raise ValueError(f"no such step: {words}")
        return "ok"

    def change(self, **changes):
        try:
            self.pool.reconfigure(**changes)
        except ValueError:
            return "invalid"
        return "ok"

    def observe(self):
        pool, stats = self.pool, self.pool.stats()
        return (
            f"shutdown={pool.is_shutdown():d} terminating={pool.is_terminating():d}"
            f" terminated={pool.is_terminated():d} workers={stats.workers} active={stats.active}"
            f" largest={stats.largest} queued={stats.queued} accepted={stats.accepted}"
            f" completed={stats.succeeded + stats.failed} rejected={stats.rejected}"
            f" reported={len(self.reported)}"
        ) + "".join(f" {number}={job.body}/{job.outcome()}" for number, job in self.jobs.items())


def judge(task, reason):
    return VERDICTS[task.fn.number % len(VERDICTS)]


def main():
    delay, patience = (int(millis) / 1000 for millis in sys.argv[1:])
    logging.getLogger("corepool").setLevel(logging.ERROR)  # shutdown_now() warns.
    for line in sys.stdin:
        step, expected = line.rstrip("\n").split("|")
        words = step.split()
        if words[0] == "new":
            scenario = Scenario(*words[1:])
        result = scenario.step(words)
        if delay:
            time.sleep(delay)
        deadline = time.monotonic() + patience
        while (seen := scenario.observe()) != expected and time.monotonic() < deadline:
            time.sleep(PAUSE)
        print(f"{result}|{seen}", flush=True)


if __name__ == "__main__":
    main()
