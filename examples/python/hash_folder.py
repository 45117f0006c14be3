"""Hashes every file under a folder, on a pool that grows and then pushes back.

Usage: python hash_folder.py [FOLDER]
"""

import hashlib
import sys
from pathlib import Path

import corepool


def digest(path: Path) -> tuple[Path, str]:
    sha256 = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            sha256.update(chunk)
    corepool.sleep(0.005)  # Stands in for a slow disk, so that a small folder fills the pool.
    return path, sha256.hexdigest()


def main(folder: Path) -> int:
    if not folder.is_dir():
        print(f"{folder} is not a folder", file=sys.stderr)
        return 2
    waits = 0

    def wait_for_room(task: corepool.Task, reason: corepool.Reason) -> corepool.Rejection:
        nonlocal waits
        waits += 1
        return corepool.Rejection.BLOCK

    pool = corepool.ThreadPoolExecutor(
        name="hasher", core_workers=1, max_workers=4, queue_capacity=4, rejection=wait_for_room
    )
    futures, workers = [], 0
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        futures.append(pool.submit(digest, path))
        if (stats := pool.stats()).workers > workers:
            workers = stats.workers
            print(f"growth: {workers} worker(s), {stats.queued} queued")
    print(f"back-pressure: the submitter waited for room {waits} time(s)")

    closed = pool.close(timeout=60)
    stats = pool.stats()
    print(
        f"shutdown: {stats.state}, {stats.succeeded} hashed, {stats.failed} failed, "
        f"{len(closed.unstarted)} handed back"
    )
    hashes = [future.result() for future in futures if future.state() == "succeeded"]
    for path, sha256 in hashes[:3]:
        print(f"{sha256[:16]}  {path}")
    return 0 if len(hashes) == len(futures) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else ".")))
