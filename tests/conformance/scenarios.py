"""Making a scenario from a seed, and making a failing one smaller."""

import random
from collections.abc import Callable, Iterator

Steps = list[str]

MOST_WORKERS = 5
POLICIES = ["abort", "caller_runs", "discard", "discard_oldest", "block", "callback"]
QUEUES = ["0", "0", "1", "1", "2", "3", "5", "unbounded", "priority"]
KEEP_ALIVE_MILLIS = [0, 1, 3_600_000]
WEIGHTS = {
    "submit": 30,
    "execute": 10,
    "finish": 12,
    "fail": 5,
    "cancel": 5,
    "interrupt": 5,
    "resize": 7,
    "keep_alive": 3,
    "core_timeout": 2,
    "policy": 2,
    "prestart": 2,
    "prestart_all": 1,
}

# Ends any scenario with its pool terminated.
EPILOGUE = ["shutdown_now", *["finish 0"] * MOST_WORKERS]


def generate(seed: int) -> Steps:
    dice = random.Random(seed)
    queue = dice.choice(QUEUES)
    tasks = most = 0

    def sizes(may_be_invalid: bool) -> str:
        nonlocal most
        # The maximum often stays, since raising it would hide what the core size does.
        if not most or dice.random() < 0.6:
            most = dice.randint(1, dice.choice([2, MOST_WORKERS]))
        if may_be_invalid and dice.random() < 0.15:
            return f"{dice.randint(0, MOST_WORKERS)} {dice.randint(0, MOST_WORKERS)}"
        must_be_fixed = not queue.isdigit() and most > 1
        return f"{most if must_be_fixed else dice.randint(0, most)} {most}"

    def step(verb: str) -> str:
        nonlocal tasks
        match verb:
            case "submit" | "execute":
                tasks += 1
                priority = dice.randint(-1, 2) if queue == "priority" else 0
                body = "sleeps" if dice.random() < 0.1 else "gated"
                return f"{verb} {tasks - 1} {priority} {body}"
            case "finish" | "fail" | "cancel" | "interrupt":
                return f"{verb} {dice.randint(dice.choice([0, max(tasks - 4, 0)]), tasks)}"
            case "resize":
                return f"resize {sizes(may_be_invalid=True)}"
            case "keep_alive":
                return f"keep_alive {dice.choice(KEEP_ALIVE_MILLIS)}"
            case "core_timeout":
                return f"core_timeout {dice.choice([0, 1, 1])}"
            case "policy":
                return f"policy {dice.choice(POLICIES)}"
        return verb

    def phase(length: int, **changed: int) -> Steps:
        # Each phase has its own mix, so that some pools stay saturated and others drain.
        mix = [weight * dice.choice([0.2, 1, 2]) for weight in (WEIGHTS | changed).values()]
        return [step(verb) for verb in dice.choices(list(WEIGHTS | changed), mix, k=length)]

    steps = [f"new {sizes(may_be_invalid=False)} {queue}", step("policy")]
    steps += phase(dice.randint(3, 16)) + phase(dice.randint(0, 14))
    steps.append(dice.choice(["shutdown", "shutdown", "shutdown_now"]))
    return steps + phase(dice.randint(0, 12), submit=5, execute=2, shutdown=1, shutdown_now=1)


def shrink(steps: Steps, failing_part: Callable[[Steps], Steps | None]) -> Steps:
    """Takes simpler scenarios for as long as one of them still fails."""
    tried = {tuple(steps)}
    while True:
        for candidate in simplifications(steps):
            if tuple(candidate) in tried:
                continue
            tried.add(tuple(candidate))
            part = failing_part(candidate)
            if part is not None and len(part) <= len(steps):
                steps = part
                break
        else:
            return steps


def simplifications(steps: Steps) -> Iterator[Steps]:
    """Fewer steps first, then smaller sizes, which may in turn need one step less."""
    yield from omissions(steps)
    for at, step in enumerate(steps):
        for simpler in smaller_sizes(step):
            candidate = [*steps[:at], simpler, *steps[at + 1 :]]
            yield candidate
            yield from omissions(candidate, longest=1)


def omissions(steps: Steps, longest: int = 8) -> Iterator[Steps]:
    for length in range(longest, 0, -1):
        for at in range(1, len(steps) - length + 1, 1 if length <= 2 else length):
            yield steps[:at] + steps[at + length :]


def smaller_sizes(step: str) -> Iterator[str]:
    verb, *words = step.split()
    if verb in ("new", "resize"):
        for lowered in [{0, 1}, {0}, {1}, {2}]:
            smaller = [
                str(int(word) - 1) if at in lowered and word.isdigit() and word != "0" else word
                for at, word in enumerate(words)
            ]
            if smaller != words:
                yield " ".join([verb, *smaller])
