"""Arithmetic on arrays that hold several nodes' rows, each node's in one run and in time order.

It lets one numpy call serve many nodes with one row each as well as one node with many.
"""

import numpy as np

from vedette_models.arrays import Doubles, Ints


class Runs:
    def __init__(self, row_nodes: Ints) -> None:
        self.row_nodes = row_nodes
        starts_run = np.ones(len(row_nodes), bool)
        starts_run[1:] = row_nodes[1:] != row_nodes[:-1]
        self.first = np.flatnonzero(starts_run)
        self.last = np.append(self.first[1:], len(row_nodes)) - 1
        self.nodes = row_nodes[self.first]
        self.run_of_row = np.cumsum(starts_run) - 1
        self.longest = int((self.last - self.first).max()) + 1

    def recur(self, keep: Doubles, add: Doubles, start: Doubles) -> Doubles:
        """y[t] = keep[t] y[t-1] + add[t] along each run, from its `start`. Overwrites `keep` and `add`."""
        add[self.first] += keep[self.first] * start
        keep[self.first] = 0
        reach = 1
        while reach < self.longest:  # a prefix scan: each pass doubles the rows folded in
            add[reach:] += keep[reach:] * add[:-reach]
            keep[reach:] = keep[reach:] * keep[:-reach]
            reach *= 2
        return add

    def previous(self, rows: Doubles, start: Doubles) -> Doubles:
        """Each row's predecessor in its run."""
        shifted = np.empty_like(rows)
        shifted[1:] = rows[:-1]
        shifted[self.first] = start
        return shifted
