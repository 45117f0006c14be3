"""Times corepool beside its peers, and prints Markdown tables. See README.md."""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

import chart
import contestants as pools
from contestants import OURS_C, OURS_CPP, OURS_RUST, Cell, Contestant
from measure import CPUS, ROUNDS, Result, body_lasting, compare, machine

OURS = [OURS_RUST, OURS_C]
EXECUTORS = [pools.JDK_LINKED, pools.JDK_ARRAY]
JDK = [*EXECUTORS, pools.FORK_JOIN]

# The sizes follow the machine: one worker a CPU, and four.
WORKERS = (len(CPUS), 4 * len(CPUS))
SUBMITTERS = (1, 2 * len(CPUS))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def best(results: dict[Contestant, Result], among: Iterable[Contestant]) -> Result:
    return min((results[each] for each in among), key=lambda result: result.wall.median)


def against(results: dict[Contestant, Result], among: Iterable[Contestant]) -> tuple[str, str]:
    """The best of some peers, and how many times faster corepool is from Rust and from C."""
    peer = best(results, among)
    ratios = (f"{peer.wall.median / results[each].wall.median:.1f}x" for each in OURS)
    return f"{peer.name} {peer.wall}", ", ".join(ratios)


def duel(
    label: Sequence[object],
    cell: Cell,
    groups: Sequence[Sequence[Contestant]],
    rounds: int = ROUNDS,
) -> dict[Contestant, Result]:
    results = compare(cell, [*OURS, *itertools.chain(*groups)], rounds)
    cpu = ", ".join(f"{r.cpu.median:,.0f}" for r in (results[OURS_C], best(results, groups[0])))
    peers = itertools.chain(*(against(results, group) for group in groups))
    row(*label, *(results[each].wall for each in OURS), *peers, cpu)
    return results


def duel_heading(title: str, label: Sequence[str], groups: Sequence[str]) -> None:
    peers = itertools.chain(*((group, "ratio") for group in groups))
    heading(f"{title} (ns a task)", *label, "Rust", "C", *peers, "CPU: C, native")


def headline() -> None:
    """Empty tasks on a quiet machine, and the chart of them."""
    charted: dict[str, dict[str, float]] = {}
    for title, workload, tasks, groups in [
        ("execute", "execute", 400_000, {"best native": pools.NATIVE, "best JDK": JDK}),
        (
            "Submit 100,000, then get them",
            "futures",
            100_000,
            {
                "best native": pools.NATIVE,
                "ThreadPoolExecutor": EXECUTORS,
                "ForkJoinPool": JDK[-1:],
            },
        ),
        ("Submit and wait", "round-trip", 4_000, {"best native": pools.NATIVE, "best JDK": JDK}),
        (
            "A full queue of 1,024 under block",
            "block",
            200_000,
            {"best native": pools.NATIVE_BOUNDED, "ArrayBlockingQueue": [pools.JDK_ARRAY]},
        ),
    ]:
        duel_heading(title, ["workers", "submitters"], list(groups))
        rows = [
            duel(shape, Cell(workload, *shape, tasks), list(groups.values()))
            for shape in itertools.product(WORKERS, SUBMITTERS)
        ]
        if workload != "block":  # Few of the pools can do that.
            charted[title] = {
                each.name: geometric_mean(results[each].wall.median for results in rows)
                for each in rows[0]
            }
    chart.draw(pools.BUILD / "speed.svg", charted)

    duel_heading("Submit, and spin on a flag", ["workers"], ["best native", "best JDK"])
    for workers in WORKERS:
        duel([workers], Cell("round-trip-spinning", workers, 1, 2_000), [pools.NATIVE, JDK])


def debian() -> None:
    """`execute` through the C ABI against the three peers that Debian packages."""
    duel_heading("execute", ["workers"], ["oneTBB, Boost.Asio, GLib"])
    for workers in WORKERS:
        duel([workers], Cell("execute", workers, 1, 400_000), [pools.NATIVE[:3]])


def wrapper() -> None:
    """What the C++ header adds to the C API."""
    heading("The C++ header (ns a task)", "workload", "C", "C++", "C++ over C")
    for workload, tasks in [("execute", 1_000_000), ("futures", 100_000), ("round-trip", 20_000)]:
        results = compare(Cell(workload, WORKERS[0], 1, tasks), [OURS_C, OURS_CPP], rounds=21)
        c, cpp = results[OURS_C].wall, results[OURS_CPP].wall
        row(workload, c, cpp, f"{cpp.median / c.median:.2f}x")


def timers() -> None:
    """Scheduling and cancelling, and lateness."""
    jdk = [pools.JDK_SCHEDULED]
    columns = ["Rust", "C", "on huge pages: Rust", "C", "JDK", "ratio", "untuned JDK", "ratio"]
    heading("Schedule, then cancel (ns a timer)", "timers", "delays", *columns)
    ours = [*OURS, *pools.OURS_ON_HUGE_PAGES]
    peers = [*jdk, pools.JDK_SCHEDULED_UNTUNED]
    for count, workload, delays, rounds in [
        (1_000_000, "timers", "equal", ROUNDS),
        (1_000_000, "scattered-timers", "scattered", ROUNDS),
        (10_000_000, "timers", "equal", 3),
    ]:
        pools.stop_all()  # Each row starts from fresh heaps.
        results = compare(Cell(workload, 1, 1, count), [*ours, *peers], rounds)
        ratios = itertools.chain(*(against(results, [peer]) for peer in peers))
        row(f"{count:,}", delays, *(results[each].wall for each in ours), *ratios)

    heading("Lateness of 1 ms timers (ns)", "pool", "median", "99th percentile")
    for result in compare(Cell("lateness", 1, 1, 500), [*OURS, *jdk], per_task=False).values():
        row(result.name, result.wall, result.cpu)

    heading("Cancelling a queued task (ns)", "queue length", "Rust", "C")
    for count in (1_000, 100_000, 10_000_000):
        results = compare(Cell("cancel", 1, 1, count), OURS, rounds=3)
        row(f"{count:,}", *(result.wall for result in results.values()))


def cpu() -> None:
    """That the speed is not bought with CPU, and that the pool stays out of real work's way."""
    heading(
        "CPU at one task a millisecond (ns a task)", "workers", "Rust", "C", "leanest peer", "ratio"
    )
    for workers in WORKERS:
        results = compare(Cell("trickle", workers, 1, 200), [*OURS, *pools.NATIVE, *JDK])
        ours = [results.pop(each).cpu for each in OURS]
        peer = min(results.values(), key=lambda result: result.cpu.median)
        ratios = ", ".join(f"{each.median / peer.cpu.median:.2f}x" for each in ours)
        row(workers, *ours, f"{peer.name} {peer.cpu}", ratios)

    heading(
        "Tasks of 100 µs (ns a task)",
        "workers",
        "Rust",
        "C",
        "plain threads",
        "share of their speed",
    )
    body = body_lasting(100_000)
    for workers in WORKERS:
        results = compare(
            Cell("execute", workers, 1, 2_000 * len(CPUS), body), [*OURS, pools.PLAIN_THREADS]
        )
        *ours, plain = (result.wall for result in results.values())
        row(workers, *ours, plain, ", ".join(f"{plain.median / each.median:.1%}" for each in ours))


def memory() -> None:
    """What a queued task takes, and what is kept after the burst."""
    heading(
        "Heap for a million queued tasks (bytes a task)", "", "Rust", "C", "kept after: Rust", "C"
    )
    for kind in ("execute", "futures"):
        results = compare(Cell(f"memory-{kind}", 1, 1, 1_000_000), OURS, rounds=2).values()
        figures = [result.wall for result in results] + [result.cpu for result in results]
        row(kind, *(f"{figure.median:.1f}" for figure in figures))


def wide() -> None:
    """Every size, body, rhythm and machine condition."""
    sizes = sorted({1, *WORKERS, 32 * len(CPUS)})
    bodies = {
        "empty": 0,
        "1 µs": body_lasting(1_000),
        "100 µs": body_lasting(100_000),
        "sleep 100 µs": -100,
    }
    tasks = {"empty": 48_000, "1 µs": 16_000, "100 µs": 480, "sleep 100 µs": 192}
    usual, crowd = WORKERS[1], (1, 2 * len(CPUS), 8 * len(CPUS))
    for condition in ("quiet", "busy", "one CPU"):
        is_quiet = condition == "quiet"
        label = ["workload", "body", "workers", "submitters"]
        duel_heading(f"A machine that is {condition}", label, ["best native", "best JDK"])
        shapes = (
            list(itertools.product(sizes, crowd))
            if is_quiet
            else [(WORKERS[0], 1), (usual, crowd[1])]
        )
        cells = [("execute", body, *shape, tasks[body]) for body in bodies for shape in shapes]
        for workers in sizes if is_quiet else WORKERS:
            cells += [
                ("futures", "empty", workers, 1, 30_000),
                ("round-trip", "empty", workers, 1, 1_000 if is_quiet else 100),
                ("bursts", "1 µs", workers, 1, 2_000),
                ("trickle", "1 µs", workers, 1, 20),
            ]
        with machine(condition):
            for workload, body, workers, submitters, count in cells:
                cell = Cell(workload, workers, submitters, count, bodies[body])
                duel([workload, body, workers, submitters], cell, [pools.NATIVE, JDK], rounds=5)


def features() -> None:
    """Each of corepool's own features, at a small size and at a large one."""
    languages = [OURS_RUST, OURS_C, OURS_CPP]
    heading("Features (ns an operation)", "feature", "operations", "Rust", "C", "C++")
    large = {"create-close": 3_000, "scrape": 1_000}
    large |= dict.fromkeys(("hand-off", "stats", "reconfigure"), 70_000)
    for feature in (
        *("hand-off", "abort", "caller-runs", "discard", "discard-oldest", "batch", "invoke-all"),
        *("completion-queue", "callback", "priority", "key", "queue-timeout", "run-timeout"),
        *("timers", "cancel", "reconfigure", "stats", "scrape", "create-close"),
    ):
        most = large.get(feature, 700_000)
        for count in (most // 100, most):
            results = compare(Cell(feature, WORKERS[0], 1, count), languages, rounds=3)
            row(feature, f"{count:,}", *(result.wall for result in results.values()))


def main() -> None:
    tables = {
        each.__name__: each
        for each in (debian, headline, wrapper, timers, cpu, memory, wide, features)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join(tables))
    chosen = parser.parse_args().tables or list(tables)[:-2]
    if unknown := set(chosen) - set(tables):
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    for name in chosen:
        with machine("quiet"):
            tables[name]()


if __name__ == "__main__":
    main()
