#!/usr/bin/python3
"""An independent, vectorised NumPy run of the link-failure study.

It is both the oracle for `caucus study` and the speed baseline: what a researcher would write instead.
Prints CSV. Needs Debian's python3-numpy.
"""
import argparse
import itertools

import numpy as np

BATCH = 2000
UNIT = 1 << 20  # delays are whole multiples of 1/UNIT, so that equal round trips are exactly equal
FAR = 1 << 29
SHARES = 232792560  # one plurality point; any number of tied favourites up to 20 divides it


def shortest_paths(weights):
    d = weights.copy()
    for k in range(d.shape[1]):
        np.minimum(d, d[:, :, k, None] + d[:, None, k, :], out=d)
    return d


def links(rng, count, n, chance):
    upper = np.triu(rng.random((count, n, n), dtype=np.float32) < chance, 1)
    return upper | upper.transpose(0, 2, 1)


def connected(adjacent):
    seen = np.zeros(adjacent.shape[:2], bool)
    seen[:, 0] = True
    while True:
        grown = seen | (adjacent & seen[:, :, None]).any(1)
        if (grown == seen).all():
            return seen.all(1)
        seen = grown


def networks(rng, count, n, connect, fail):
    """Returns `count` pairs of intact and damaged link sets, the damaged ones still connected."""
    pairs, have = [], 0
    while have < count:
        intact = links(rng, count, n, connect)
        damaged = intact & ~links(rng, count, n, fail)
        keep = connected(damaged)
        pairs.append((intact[keep], damaged[keep]))
        have += keep.sum()
    return [np.concatenate(side)[:count] for side in zip(*pairs)]


def winners(preference):
    n = preference.shape[1]
    others = np.where(np.eye(n, dtype=bool), FAR, preference)
    favourite = others == others.min(2, keepdims=True)
    plurality = favourite * (SHARES // favourite.sum(2, keepdims=True))
    approved = others <= preference.sum(2, keepdims=True) // (n - 1)
    borda = np.zeros(others.shape, np.int8)  # wins less losses, which ranks as wins plus half the ties does
    for rival in range(n):
        borda += others < others[:, :, rival, None]
        borda -= others > others[:, :, rival, None]
    points = {"plurality": plurality, "plu-app": plurality + approved * SHARES, "borda": borda}
    return {rule: p.sum(1).argmax(1) for rule, p in points.items()}


def batch(rng, count, n, connect, fail, timing):
    intact, damaged = networks(rng, count, n, connect, fail)
    weights = rng.integers(1, UNIT, (count, n, n), np.int32, endpoint=True)
    paths = lambda adjacent: shortest_paths(np.where(np.eye(n, dtype=bool), 0, np.where(adjacent, weights, FAR)))
    voted = judged = paths(damaged)
    if timing == "passing":
        judged = paths(intact)
    if timing == "later":
        voted = paths(intact)
    cost = judged.sum(1) + judged.sum(2)
    best, worst = cost.min(1, keepdims=True), cost.max(1, keepdims=True)
    error = (cost - best) / np.maximum(worst - best, 1) * 100
    elected = {("random", "none"): rng.integers(n, size=count)}
    for name, preference in (("one-way", voted), ("round-trip", voted + voted.transpose(0, 2, 1))):
        elected.update({(rule, name): who for rule, who in winners(preference).items()})
    return {key: error[np.arange(count), who] for key, who in elected.items()}


def main():
    numbers = lambda text: [int(x) for x in text.split(",")]
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("--nodes", type=numbers, default=[6, 9, 12])
    p.add_argument("--connect", type=numbers, default=[30, 60, 90])
    p.add_argument("--fail", type=numbers, default=[0, 5, 10, 15, 20, 25, 30])
    p.add_argument("--timing", type=lambda s: s.split(","), default=["lasting"])
    p.add_argument("--trials", type=int, default=10000)
    a = p.parse_args()
    rng = np.random.default_rng(1994)
    print("timing,nodes,connect,fail,rule,preference,error,error_sd,p_optimal,trials")
    for timing, n, connect, fail in itertools.product(a.timing, a.nodes, a.connect, a.fail):
        runs = [batch(rng, BATCH, n, connect / 100, fail / 100, timing) for _ in range(-(-a.trials // BATCH))]
        for key in runs[0]:
            e = np.concatenate([run[key] for run in runs])
            print(f"{timing},{n},{connect},{fail},{key[0]},{key[1]},{e.mean():.3f},{e.std():.2f},{(e < 1e-9).mean():.4f},{len(e)}")


if __name__ == "__main__":
    main()
