"""One pool's life, with several threads doing everything to it at random."""

import concurrent.futures
import contextlib
import gc
import threading
from functools import partial
from random import Random

import corepool
from ledger import Ledger, PlannedError
from support import PATIENCE, eventually

POLICIES = list(corepool.Rejection)
MOST_USERS = 8


def run(seed, ceiling, steps):
    """Makes a pool, uses it for `steps` steps a thread, ends it, and returns its last stats."""
    ledger = Ledger()
    stats = _live(Random(seed), ledger, ceiling, steps)
    ledger.audit(stats)
    assert stats.largest <= ceiling

    def all_are_released():
        # A failure's traceback can hold its task in a cycle.
        if len(ledger.released) < len(ledger.created):
            gc.collect()
        return len(ledger.released) >= len(ledger.created)

    eventually(all_are_released)
    assert sorted(ledger.released) == sorted(ledger.created)
    return stats


def _live(random, ledger, ceiling, steps):
    is_steady, stops_early = random.random() < 1 / 3, random.random() < 1 / 4
    pool = corepool.ThreadPoolExecutor(1, stack_size=1 << 20, on_error=ledger.report)
    pool.reconfigure(**_settings(random, ceiling))
    try:
        if random.random() < 1 / 2:
            pool.prestart_all_core_workers()
        if not is_steady and random.random() < 1 / 4:
            pool.reconfigure(thread_factory=_unreliable_thread)
        users = [
            User(pool, ledger, Random(random.random()), ceiling, is_steady)
            for _ in range(random.randint(1, MOST_USERS))
        ]
        with concurrent.futures.ThreadPoolExecutor(len(users)) as threads:
            list(threads.map(lambda user: user.work(steps, stops_early), users))
        random.choice([pool.shutdown_now, partial(pool.shutdown, wait=False)])()
        assert pool.await_termination(PATIENCE)
    finally:
        pool.shutdown_now()
    assert all(future.wait_stopped(PATIENCE) for user in users for future in user.futures)
    return pool.stats()


def _unreliable_thread(target, name):
    if name.endswith(("2", "5", "8")):
        raise PlannedError
    return threading.Thread(target=target, name=name)


def _fail():
    raise PlannedError


def _brief(random):
    return random.uniform(1e-6, 1e-3)


def _settings(random, ceiling):
    """Valid settings, with at most `ceiling` workers."""
    most = random.choice([ceiling, random.randint(1, ceiling)])
    capacity, growth = random.choice([0, 1, 16, 3000, None]), random.choice(list(corepool.Growth))
    never_grows = capacity is None and growth == "queue_first"
    keep_alive, policy = random.choice([0, _brief(random), 3600]), random.choice(POLICIES)
    is_judged = capacity == 0 or random.random() < 1 / 2
    return {
        "max_workers": most,
        "core_workers": most if never_grows else random.randint(0, most),
        "queue_capacity": capacity,
        "growth": growth,
        "keep_alive": keep_alive,
        "allow_core_timeout": keep_alive > 0 and random.random() < 1 / 2,
        "rejection": (lambda *_: policy) if is_judged else policy,
        "block_timeout": random.choice([None, _brief(random)]) if policy == "block" else None,
        "queue_timeout": _brief(random) if random.random() < 0.1 else None,
        "run_timeout": _brief(random) if random.random() < 0.1 else None,
        "run_delayed_after_shutdown": random.random() < 1 / 2,
    }


class User:
    """`is_steady` rules out all that lets the queue exceed its capacity, so that can be checked."""

    def __init__(self, pool, ledger, random, ceiling, is_steady):
        self.pool, self.ledger, self.random = pool, ledger, random
        self.ceiling, self.is_steady = ceiling, is_steady
        self.futures, self.turn = [], 0

    def work(self, steps, stops_early):
        weights = {
            User.execute: 20,
            User.submit: 30,
            User.use_future: 20,
            User.batch: 3,
            User.flood: 1,
            User.invoke: 3,
            User.map: 2,
            User.collect: 2,
            User.check_limits: 4,
            User.meddle: 2,
        }
        if not self.is_steady:
            weights |= {User.schedule: 8, User.reconfigure: 2, User.pause: 2}
        for step in self.random.choices(list(weights), list(weights.values()), k=steps):
            with contextlib.suppress(corepool.RejectedError):
                step(self)
            while len(self.futures) > 64:
                self.use_future()
        if stops_early:
            pool = self.pool
            cancel = partial(pool.shutdown, wait=False, cancel_futures=True)
            self.random.choice([cancel, pool.shutdown_now, partial(pool.close, self.brief())])()

    def brief(self):
        return _brief(self.random)

    def probes(self, count):
        return [self.ledger.probe() for _ in range(count)]

    def task(self):
        """Picks a task, and the submitter that has its options."""
        choices = {
            "priority": self.random.randint(-2, 2),
            "queue_timeout": self.brief(),
            "run_timeout": self.brief(),
            "rejection": self.random.choice(POLICIES),
            "name": "named",
            "copy_context": True,
        }
        options = {name: value for name, value in choices.items() if self.random.random() < 0.1}
        acts = [_fail, partial(corepool.sleep, self.brief()), self.nest, *[None] * 6]
        act = self.random.choice(acts)
        if self.random.random() < 1 / 4:
            # Each key has one submitter, so that its order is known.
            options["key"] = key = (id(self), self.random.randrange(4))
            self.turn += 1
            act = partial(self.ledger.take_turn, key, self.turn)
        return self.pool.options(**options), self.ledger.probe(act)

    def offer(self, submit, probe):
        """The probe goes in as its own argument too, so both kinds of reference must be let go."""
        try:
            future = submit(probe, probe)
        except corepool.RejectedError:
            self.ledger.refused.append(probe.number)
            raise
        except ValueError as error:
            if "a task with a key needs a queue" not in str(error):
                raise
            self.ledger.refused.append(probe.number)
            raise corepool.RejectedError(str(error), "saturated") from None
        return future and self.ledger.watch(future, probe.number)

    def nest(self):
        with contextlib.suppress(corepool.RejectedError, concurrent.futures.CancelledError):
            self.offer(self.pool.submit, self.ledger.probe()).exception()

    def execute(self):
        submitter, probe = self.task()
        self.offer(submitter.execute, probe)

    def submit(self):
        submitter, probe = self.task()
        self.futures.append(self.offer(submitter.submit, probe))

    def schedule(self):
        probe, submit = self.ledger.probe(), partial(self.pool.schedule, self.brief())
        if self.random.random() < 1 / 4:
            self.ledger.periodic.append(probe.number)
            submit = partial(self.pool.schedule_with_fixed_delay, 0, self.brief())
        self.futures.append(self.offer(submit, probe))

    def batch(self):
        probes = self.probes(8)
        try:
            futures = self.pool.submit_all(probes)
        except corepool.BatchRejectedError as refusal:
            futures = refusal.accepted
            self.ledger.refused.extend(probe.number for probe in refusal.refused)
        for future, probe in zip(futures, probes, strict=False):
            self.futures.append(self.ledger.watch(future, probe.number))

    def flood(self):
        self.pool.execute_all(self.probes(self.random.randrange(1000)))

    def invoke(self):
        probes, limit = self.probes(4), self.random.choice([None, self.brief()])
        if self.random.random() < 1 / 2:
            assert all(future.done() for future in self.pool.invoke_all(probes, limit))
            return
        with contextlib.suppress(corepool.AllFailedError, concurrent.futures.TimeoutError):
            assert self.pool.invoke_any(probes, limit) in [probe.number for probe in probes]

    def map(self):
        probes = self.probes(8)
        with contextlib.suppress(concurrent.futures.CancelledError, corepool.RunTimeoutError):
            results = self.pool.map(lambda probe: probe(), probes, timeout=PATIENCE)
            assert list(results) == [probe.number for probe in probes]

    def collect(self):
        futures = {future for future in self.futures[-8:] if future.remaining_delay() is None}
        if self.random.random() < 1 / 2:
            module = self.random.choice([corepool, concurrent.futures])
            assert set(module.as_completed(futures, PATIENCE)) == futures
            return
        done = corepool.CompletionQueue(self.pool)
        done.fileno()
        for future in futures:
            done.add(future)
        assert {done.take(PATIENCE) for _ in futures} == futures

    def use_future(self):
        if not self.futures:
            return
        future = self.futures.pop(self.random.randrange(len(self.futures)))
        # Timers are always cancelled, or the periodic ones would pile up.
        if future.remaining_delay() is not None or self.random.random() < 1 / 2:
            assert not future.cancel(self.random.random() < 1 / 2) or future.cancelled()
        else:
            self.random.choice([corepool, concurrent.futures]).wait([future], self.brief())

    def check_limits(self):
        stats = self.pool.stats()
        assert stats.active <= stats.workers <= self.ceiling, stats
        assert stats.ended <= stats.accepted, stats
        if self.is_steady and stats.queue_capacity is not None:
            assert stats.queued <= stats.queue_capacity, stats

    def meddle(self):
        pool = self.pool
        wait_idle = partial(pool.wait_idle, self.brief())
        calls = [pool.cancel_waiting, pool.prestart_core_worker, pool.running_tasks, wait_idle]
        self.random.choice(calls)()

    def reconfigure(self):
        self.pool.reconfigure(**_settings(self.random, self.ceiling))

    def pause(self):
        self.pool.pause()
        self.use_future()
        self.pool.resume()
