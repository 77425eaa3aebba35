"""This module chooses one of several pictures for each pixel, by alpha-expansion graph cuts."""

import maxflow
import numpy as np

from fieldkit.core.arrays import Array


def choose_labels(pictures: Array, costs: Array, where: Array, seam_weight: float) -> Array:
    """Return the label of each pixel in ``where`` that makes the sum of costs and seams least.

    ``pictures`` is labels x rows x columns x bands, and ``costs`` is labels x rows x columns. A seam costs
    the distance between its two pictures on both of its sides. That is a metric, as alpha-expansion needs.
    """
    index = np.cumsum(where).reshape(where.shape) - 1
    down, across = where[:-1] & where[1:], where[:, :-1] & where[:, 1:]
    first = np.r_[index[:-1][down], index[:, :-1][across]]
    second = np.r_[index[1:][down], index[:, 1:][across]]
    colours, unary, pixels = pictures[:, where], costs[:, where], np.arange(np.count_nonzero(where))
    apart = seam_weight * np.linalg.norm(colours[:, None] - colours, axis=3)

    def seam(one: Array | int, other: Array | int) -> Array:
        return apart[one, other, first] + apart[one, other, second]

    order = np.argsort(unary.sum(axis=1), kind="stable")
    labels = np.full(len(pixels), order[0])
    for label in [*order[1:], *order[:2]] if len(order) > 1 else []:
        neither = seam(labels[first], labels[second])
        only_second, only_first = seam(labels[first], label), seam(label, labels[second])
        change = unary[label] - unary[labels, pixels]
        change += np.bincount(first, only_first - neither, len(pixels))
        change -= np.bincount(second, only_first, len(pixels))
        graph = maxflow.GraphFloat(len(pixels), len(first))
        nodes = graph.add_nodes(len(pixels))
        graph.add_edges(first, second, (only_first + only_second - neither).clip(min=0), np.zeros(len(first)))
        graph.add_grid_tedges(nodes, change.clip(min=0), (-change).clip(min=0))
        graph.maxflow()
        labels[graph.get_grid_segments(nodes)] = label
    chosen = np.full(where.shape, -1)
    chosen[where] = labels
    return chosen
