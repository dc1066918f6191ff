#!/usr/bin/python3
"""Prints a matrix of pings on which to time `caucus plan`: plan_matrix.py SITES PERCENT_MISSING [SHAPE].

plane    sites on a plane, each ping up to 30% slower than a straight line (the default)
exact    the same with no noise, so that no detour ever pays
cities   sites crowded round 40 places
uniform  pings that have nothing to do with each other
"""
import sys

import numpy as np

sites, missing, shape = int(sys.argv[1]), float(sys.argv[2]) / 100, (sys.argv + ["plane"])[3]
random = np.random.default_rng(1)
places = random.random((sites, 2)) * 200
if shape == "cities":
    places = places[random.integers(40, size=sites)] + random.normal(size=(sites, 2))
x, y = places.T
noise = random.random((sites, sites))
if shape == "uniform":
    pings = 300 * noise + 1
else:
    pings = np.hypot(x[:, None] - x, y[:, None] - y) * (1 + {"plane": 0.3, "exact": 0, "cities": 0.3}[shape] * noise) + 1
np.fill_diagonal(pings, 0)
gaps = np.triu(random.random((sites, sites)) < missing, 1)
pings[gaps | gaps.T] = 0
np.savetxt(sys.stdout, pings, fmt="%.3f")
