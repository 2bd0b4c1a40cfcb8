"""Write access logs for judging eviction policies, and print what exact LRU does on them.

A log is a CSV file with the columns key, bytes and compile_ms. The order of keys in
the `requests` logs is real; all sizes and compile times are synthetic.
"""

import argparse
import csv
import random
from collections import OrderedDict
from pathlib import Path

Access = tuple[int, int, float]
PAGE = 4096
FRACTIONS = (0.05, 0.10, 0.25, 0.50)


def request_lengths(path: Path) -> list[int]:
    with path.open(newline="") as file:
        return [int(row["ContextTokens"]) for row in csv.DictReader(file)]


def key_streams(lengths: Path | None, seed: int) -> dict[str, list[int]]:
    rng = random.Random(seed)
    hot_set_and_scans: list[int] = []
    for round_ in range(20):
        hot_set_and_scans += [int(200 * rng.random() ** 2) for _ in range(800)]
        hot_set_and_scans += range(1000 + 200 * round_, 1200 + 200 * round_)
    requests = {"requests": request_lengths(lengths)} if lengths else {}
    return requests | {
        "epochs": list(range(1000)) * 20,
        "phases": [300 * p + int(300 * rng.random() ** 2) for p in range(10) for _ in range(2000)],
        "scans": hot_set_and_scans,
    }


def weigh(keys: list[int], varied: bool, seed: int) -> list[Access]:
    def access(key: int) -> Access:
        if not varied:
            return key, 2 * PAGE, 30.0
        rng = random.Random(f"{seed}/{key}")
        pages = max(1, int(8 * rng.lognormvariate(0, 0.8)))
        return key, pages * PAGE, round(30 * rng.lognormvariate(0, 1), 3)

    by_key = {key: access(key) for key in set(keys)}
    return [by_key[key] for key in keys]


def all_logs(lengths: Path | None, seed: int) -> dict[str, list[Access]]:
    return {
        f"{name}-{'varied' if varied else 'equal'}": weigh(keys, varied, seed)
        for name, keys in key_streams(lengths, seed).items()
        for varied in (False, True)
    }


def limit_for(log: list[Access], fraction: float) -> int:
    """That fraction of the bytes of all distinct entries."""
    return int(fraction * sum(size for _, size, _ in set(log)))


def replay_lru(log: list[Access], limit: int) -> tuple[int, float]:
    """Misses and compile milliseconds under exact LRU; an entry above the limit is not kept."""
    resident: OrderedDict[int, int] = OrderedDict()
    used = misses = 0
    cost = 0.0
    for key, size, compile_ms in log:
        if key in resident:
            resident.move_to_end(key)
            continue
        misses += 1
        cost += compile_ms
        if size <= limit:
            resident[key] = size
            used += size
            while used > limit:
                used -= resident.popitem(last=False)[1]
    return misses, cost


def write_log(log: list[Access], path: Path) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("key", "bytes", "compile_ms"), *log])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="folder for the logs")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lengths", type=Path, help="the Azure trace, for the `requests` logs")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    print("log,fraction,limit_bytes,lru_misses,lru_compile_ms")
    for name, log in all_logs(args.lengths, args.seed).items():
        write_log(log, args.out / f"{name}.csv")
        for fraction in FRACTIONS:
            limit = limit_for(log, fraction)
            misses, cost = replay_lru(log, limit)
            print(f"{name},{fraction},{limit},{misses},{cost:.1f}")


if __name__ == "__main__":
    main()
