"""Which levels are linked, through rows that share a level of another factor."""

import numpy as np

from esquadro.arrays import Integers

_FIRST_LINKS_A_LEVEL = 8


def linked_sets(through: Integers, own: Integers, size: int) -> tuple[Integers, Integers]:
    """A label for each of the `size` levels in `own`, and then for each level in `through`."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    # Linking each level to one that its `through` meets links as much as linking every pair.
    hubs = np.empty(int(through.max()) + 1, np.int64)
    hubs[through] = own
    labels: Integers = np.arange(size)
    ends = hubs.take(through)
    count = size
    # A sample of the links joins most levels, which makes most of the others idle.
    while count > 1 and (is_new := own != ends).any():
        step = int(np.count_nonzero(is_new)) // (_FIRST_LINKS_A_LEVEL * count) + 1
        sample = np.flatnonzero(is_new)[::step]
        graph = csr_array((np.ones(len(sample)), (own[sample], ends[sample])), (count, count))
        count, found = connected_components(graph, directed=False)
        joined = found.astype(np.int64)
        labels = joined.take(labels)
        if step == 1 or count == 1:
            break
        own = joined.take(own[is_new])
        ends = joined.take(ends[is_new])
    return labels, labels.take(hubs)
