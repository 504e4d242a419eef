"""Growing one tree on gradients, with a histogram for each feature at each node.

The gain of a split is that of Chen and Guestrin's XGBoost (2016), summed over the classes, so that one tree
serves them all. Each node tries only some features, and a small node only some thresholds, as in Geurts, Ernst
and Wehenkel's extremely randomised trees (2006). That is quicker, and many such trees add up to a smoother sum.
"""

from typing import NamedTuple

import numpy as np

from posteriori.encoding.trees import DEEPEST, STOP
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array

WIDEST = 8  # a row of gradients has 2 entries or this many, so that the loops over it can be unrolled
_FREE_DEPTH = 3  # down to here a node is split whatever the gain, which may lie only further down
_RIDGE = 3.0  # added to each side's curvature, so that a few odd rows cannot win a split
_FEWEST_ROWS = 3  # in a leaf, so that none describes a single row
_ROWS_A_BUCKET = 12  # finer buckets would cost more to scan than to fill
_FEWEST_BUCKETS = 6  # which still leaves a small node a choice of thresholds


class Growth(NamedTuple):
    """What bounds a tree."""

    features_per_node: int
    least_gain: float
    most_nodes: int


class Tree(NamedTuple):
    """The nodes of one tree, as ``Trees`` holds them. A child comes after its parent."""

    feature: Array
    low: Array
    high: Array
    left: Array
    depth: int


def grow(
    ranks: Array,
    is_category: Array,
    rows: Array,
    gradients: Array,
    growth: Growth,
    random: np.random.Generator,
) -> Tree:
    """``ranks`` is (features, all rows). ``gradients`` has a row for each of ``rows``, ending in its curvature.

    Both ``rows`` and ``gradients`` are shuffled in place.
    """
    nodes = np.zeros((4, growth.most_nodes), np.int64)
    # A prime, so that the features meet them in a new order each round.
    dice = random.integers(2**30, size=4099)
    count, depth = _grow(ranks, is_category, rows, gradients, growth, dice, nodes)
    feature, low, high, left = nodes[:, :count].copy()
    return Tree(feature, low, high, left, depth)


@kernel
def _grow(
    ranks: Array, is_category: Array, rows: Array, gradients: Array, growth: Growth, dice: Array, nodes: Array
) -> tuple[int, int]:
    """Fill in ``nodes`` level by level, and return their number and the tree's depth."""
    # Each node has a run of `rows`: its start, its stop, and the node's depth.
    runs = np.zeros((growth.most_nodes, 3), np.int64)
    runs[0, 1] = len(rows)
    features = np.arange(len(ranks))
    node_buckets = np.empty(len(rows), np.uint8)
    histogram = np.empty((STOP + 2, gradients.shape[1]), np.float32)
    sums = np.empty((3, WIDEST))
    node, node_count, throws = -1, 1, 0
    while node + 1 < node_count <= growth.most_nodes - 2:
        node += 1
        start, stop, depth = runs[node, 0], runs[node, 1], runs[node, 2]
        if depth == DEEPEST or stop - start < 3 * _FEWEST_ROWS:
            continue
        node_rows, node_gradients = rows[start:stop], gradients[start:stop]
        best_gain = 0.0 if depth < _FREE_DEPTH else growth.least_gain
        best_feature, best_low, best_high = -1, 0, 0
        for tried in range(growth.features_per_node):
            die = dice[throws % len(dice)]
            throws += 1
            # One step of a Fisher-Yates shuffle draws a feature that this node has not tried.
            drawn = tried + die % (len(features) - tried)
            features[tried], features[drawn] = features[drawn], features[tried]
            feature = features[tried]
            buckets = _bucket_rows(ranks[feature], node_rows, die >> 20, node_buckets)
            gain, low, high = _best_split(
                node_buckets, node_gradients, buckets, is_category[feature], histogram, sums
            )
            if gain > best_gain:
                best_gain, best_feature, best_low, best_high = gain, feature, low, high
        if best_feature < 0:
            continue
        middle = start + _partition(ranks[best_feature], best_low, best_high, node_rows, node_gradients)
        if min(middle - start, stop - middle) < _FEWEST_ROWS:
            continue
        nodes[0, node], nodes[1, node], nodes[2, node] = best_feature, best_low, best_high
        nodes[3, node] = node_count
        for child_start, child_stop in (start, middle), (middle, stop):
            runs[node_count, 0], runs[node_count, 1], runs[node_count, 2] = child_start, child_stop, depth + 1
            node_count += 1
    return node_count, runs[node_count - 1, 2]


class RankBuckets(NamedTuple):
    """Bucket 0 is for missing values. Bucket ``b`` starts at the rank ``origin + ((b - 1) << shift)``."""

    origin: int
    shift: int
    size: int


@inlined
def _bucket_rows(ranks: Array, rows: Array, die: int, node_buckets: Array) -> RankBuckets:
    """Write each row's bucket. The fewer the rows, the more ranks share one, from a random origin."""
    lowest_less_1, highest = np.uint8(STOP), np.uint8(0)
    for place in range(len(rows)):
        node_buckets[place] = ranks[np.uint32(rows[place])]
    for place in range(len(rows)):
        lowest_less_1 = min(lowest_less_1, np.uint8(node_buckets[place] - np.uint8(1)))  # 0 wraps round
        highest = max(highest, node_buckets[place])
    lowest = int(lowest_less_1) + 1
    span = max(int(highest) - lowest, 0)
    wanted = max(_FEWEST_BUCKETS, len(rows) // _ROWS_A_BUCKET)
    shift = 0
    while span >> shift > wanted:
        shift += 1
    origin = lowest - (die & ((1 << shift) - 1))
    for place in range(len(rows)):
        rank = np.int32(node_buckets[place])
        node_buckets[place] = np.uint8(((rank - np.int32(origin)) >> np.int32(shift)) + 1) if rank else 0
    return RankBuckets(origin, shift, ((lowest + span - origin) >> shift) + 2)


@inlined
def _fill(node_buckets: Array, gradients: Array, width: int, histogram: Array) -> None:
    for place in range(len(gradients)):
        bucket = node_buckets[place]
        for entry in range(width):
            histogram[bucket, entry] += gradients[place, entry]


@inlined
def _split_score(sums: Array, side: int, width: int) -> float:
    """For sending ``sums[side]`` one way and the rest of ``sums[0]`` the other."""
    inside = outside = 0.0
    for entry in range(width - 1):
        inside += sums[side, entry] ** 2
        outside += (sums[0, entry] - sums[side, entry]) ** 2
    curvature = sums[side, width - 1]
    return inside / (curvature + _RIDGE) + outside / (sums[0, width - 1] - curvature + _RIDGE)


@kernel
def _best_split(
    node_buckets: Array,
    gradients: Array,
    buckets: RankBuckets,
    is_category: bool,
    histogram: Array,
    sums: Array,
) -> tuple[float, int, int]:
    """The gain of the best split, and the lowest and highest ranks that go left."""
    width = gradients.shape[1]
    for bucket in range(buckets.size):
        for entry in range(width):
            histogram[bucket, entry] = 0
    if width == 2:
        _fill(node_buckets, gradients, 2, histogram)
    else:
        _fill(node_buckets, gradients, WIDEST, histogram)

    # The rows of `sums` are for the whole node, for the buckets so far, and for one more candidate.
    for entry in range(width):
        total = 0.0
        for bucket in range(buckets.size):
            total += histogram[bucket, entry]
        sums[0, entry], sums[1, entry] = total, 0
    unsplit = _split_score(sums, 1, width)
    has_missing = histogram[0, width - 1] > 0
    best, best_first, best_last = unsplit, 0, 0
    for bucket in range(1, buckets.size):
        if histogram[bucket, width - 1] == 0:
            continue
        for entry in range(width):
            sums[1, entry] += histogram[bucket, entry]
        score = _split_score(sums, 1, width)
        if score > best:
            # Where this node has no missing value, any that come later follow the greater part.
            takes_missing = not has_missing and 2 * sums[1, width - 1] > sums[0, width - 1]
            best, best_first, best_last = score, 0 if takes_missing else 1, bucket
        if has_missing:
            for entry in range(width):
                sums[2, entry] = sums[1, entry] + histogram[0, entry]
            score = _split_score(sums, 2, width)
            if score > best:
                best, best_first, best_last = score, 0, bucket
        if is_category:
            for entry in range(width):
                sums[2, entry] = histogram[bucket, entry]
            score = _split_score(sums, 2, width)
            if score > best:
                best, best_first, best_last = score, bucket, bucket

    low = best_first if best_first < 2 else buckets.origin + ((best_first - 1) << buckets.shift)
    is_last = best_last == buckets.size - 1
    high = STOP if is_last else buckets.origin + (best_last << buckets.shift) - 1
    return best - unsplit, low, high


@inlined
def _partition(ranks: Array, low: int, high: int, rows: Array, gradients: Array) -> int:
    """Move the rows with a rank from ``low`` to ``high`` to the front, and count them (Lomuto's scheme)."""
    count = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[np.uint64(count)] = rows[np.uint64(count)], row
        for entry in range(gradients.shape[1]):
            gradient = gradients[place, entry]
            gradients[place, entry] = gradients[np.uint64(count), entry]
            gradients[np.uint64(count), entry] = gradient
        rank = ranks[np.uint32(row)]
        count += (low <= rank) & (rank <= high)
    return count
