"""Tasks that keep their own books, to set against the pool's."""

import itertools
import time
from collections import Counter

import corepool
from support import eventually

RAN = ("succeeded", "failed", "timed_out")
DROPPED = ("discarded", "evicted", "expired", "handed_back", "no_worker")


class PlannedError(Exception):
    pass


class Probe:
    """A task, which notes each run and its own release. Appending to a list is atomic."""

    def __init__(self, ledger, act):
        self.ledger, self.act, self.number = ledger, act, ledger.new_number()

    def __call__(self, argument=None):
        self.ledger.runs.append(self.number)
        if self.act:
            self.act()
        return self.number

    def __del__(self):
        self.ledger.released.append(self.number)


class Ledger:
    def __init__(self):
        self.created, self.runs, self.released = [], [], []
        self.watched, self.settled, self.refused, self.periodic = [], [], [], []
        self.faults = []
        """The pool catches exceptions, so what goes wrong on its threads is noted here."""
        self._numbers, self._keys = itertools.count(), {}

    def new_number(self):
        self.created.append(number := next(self._numbers))
        return number

    def probe(self, act=None):
        return Probe(self, act)

    def watch(self, future, number):
        def settle(done):
            state = str(done.state())
            self.settled.append((number, state))
            if state == "succeeded" and done.result(0) != number:
                self.faults.append(f"task {number} got the result of task {done.result(0)}")

        self.watched.append(number)
        future.add_done_callback(settle)
        return future

    def report(self, incident):
        is_planned = (PlannedError, corepool.Interrupted, corepool.RunTimeoutError)
        if incident.exception and not isinstance(
            incident.exception, (*is_planned, corepool.RejectedError)
        ):
            self.faults.append(incident.message)

    def take_turn(self, key, turn):
        last, self._keys[key] = self._keys.get(key, 0), 2 * turn + 1
        time.sleep(0)
        if last % 2 or last >= 2 * turn or self._keys[key] != 2 * turn + 1:
            self.faults.append(f"turn {turn} of key {key} was out of order")
        self._keys[key] = 2 * turn

    def audit(self, stats):
        """Checks the books against those of a pool that has terminated."""
        # A callback does not hold up termination.
        eventually(lambda: len(self.settled) >= len(self.watched))
        assert sorted(number for number, _ in self.settled) == sorted(self.watched)
        assert self.faults == []

        runs, periodic = Counter(self.runs), set(self.periodic)
        assert all(count == 1 or number in periodic for number, count in runs.items())
        assert not any(runs[number] for number in self.refused)
        for number, state in self.settled:
            if number in periodic:
                assert state != "succeeded"
            elif state != "cancelled":
                assert state in (RAN if runs[number] else DROPPED), f"task {number}"

        counted = {end: getattr(stats, end) for end in (*RAN, *DROPPED, "cancelled")}
        assert stats.accepted == stats.ended == sum(counted.values())
        assert (stats.workers, stats.active, stats.queued, stats.scheduled) == (0, 0, 0, 0)
        # Tasks with no future are counted too, and a cancelled one may or may not have run.
        for end, seen in Counter(state for _, state in self.settled).items():
            assert seen <= counted[end], end
        surely_ran = sum(counted[end] for end in RAN)
        assert surely_ran <= len(runs) <= surely_ran + stats.cancelled + len(periodic)
