"""Placing cards of different heights side by side, which CSS cannot yet do without gaps or losing their order."""

from collections.abc import Sequence

from posteriori.inspection.report.cards import ColumnCard

_LANES = 3
# Rough heights, in pixels at desktop width.
_FRAME, _PICTURE, _LEVEL, _WORD_LIST = 70, 230, 48, 85


def in_lanes(cards: Sequence[ColumnCard]) -> list[list[tuple[int, ColumnCard]]]:
    """Each card goes to the lane that is shortest so far. Its rank restores the order on a narrow screen."""
    lanes: list[list[tuple[int, ColumnCard]]] = [[] for _ in range(_LANES)]
    heights = [0] * _LANES
    for rank, card in enumerate(cards):
        shortest = heights.index(min(heights))
        lanes[shortest].append((rank, card))
        heights[shortest] += _height(card)
    return lanes


def _height(card: ColumnCard) -> int:
    return _FRAME + _PICTURE * bool(card.picture) + _LEVEL * len(card.levels) + _WORD_LIST * len(card.words)
