#!/usr/bin/python3
"""Prints a matrix of pings on which to time `caucus plan`: plan_matrix.py SITES PERCENT_MISSING."""
import sys

import numpy as np

sites, missing = int(sys.argv[1]), float(sys.argv[2]) / 100
random = np.random.default_rng(1)
x, y = (random.random((sites, 2)) * 200).T
pings = np.hypot(x[:, None] - x, y[:, None] - y) * (1 + 0.3 * random.random((sites, sites))) + 1
np.fill_diagonal(pings, 0)
gaps = np.triu(random.random((sites, sites)) < missing, 1)
pings[gaps | gaps.T] = 0
np.savetxt(sys.stdout, pings, fmt="%.3f")
