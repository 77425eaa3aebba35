"""This module runs structure from motion, in a frame of no position or scale.

The cameras are solved from a few tracks, in overlapping sub-blocks that each take one core. The sub-blocks
are then merged, and all tracks are triangulated.
"""

from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import replace

import joblib
import numpy as np

from fieldkit.align.block import Block
from fieldkit.align.features import Features
from fieldkit.align.mapper import MapperSetup, adjust_roughly, complete_model, map_photos
from fieldkit.align.matching import Matches
from fieldkit.align.merging import merge_models
from fieldkit.align.self_calibration import estimate_focal_lengths, find_upside_down_images
from fieldkit.align.sensor import (
    describe_lens,
    downscale_factor,
    initial_lenses,
    initial_turns,
    is_factory_calibrated,
    to_sensor,
)
from fieldkit.align.sparse import SparseModel
from fieldkit.align.tracks import select_tracks
from fieldkit.align.view_graph import ViewGraph
from fieldkit.core.cache import cached
from fieldkit.core.progress import step
from fieldkit.core.tasks import worker_count
from fieldkit.read.card import MIN_PHOTOS
from fieldkit.read.photos import Photo

_TRACKS_A_PAIR, _FIRST_TRACKS_A_PAIR = 400, 100
_SUB_BLOCK = 120  # photos at most, without those that it shares with its neighbours
_IDLE_S = 5  # after which a process that has no sub-block ends, and frees its memory
_WRONG_FOCAL = 0.15  # a tag further off than this has bent the block and cost it points
_OPEN_LOOP = 0.025  # and past this a loop may stay open, unless the merging of sub-blocks closes it


def solve_blocks(
    photos: Sequence[Photo],
    features: Sequence[Features],
    matches: Matches,
    matched_px: int,
    workers: int | None = None,
) -> list[Block]:
    """Return the connected blocks of photos, largest first."""
    unplaced = [replace(photo, position=None) for photo in photos]  # new positions change no match
    downscale = downscale_factor(photos, matched_px)
    solved, free_focal = cached(_reconstruct, unplaced, features, matches, downscale, workers=workers)
    blocks = [Block(model.to_colmap(), photos, downscale, turns, free_focal) for model, turns in solved]
    return sorted((b for b in blocks if len(b.solved) >= MIN_PHOTOS), key=lambda block: -len(block.solved))


def _reconstruct(
    photos: Sequence[Photo],
    features: Sequence[Features],
    matches: Matches,
    downscale: float,
    workers: int | None,
) -> tuple[list[tuple[SparseModel, list[int]]], bool]:
    """Return each model with its photos' quarter turns, and whether the focal lengths are free."""
    turns, factory = list(map(initial_turns, photos)), is_factory_calibrated(photos)
    lenses = initial_lenses(photos)
    setup = MapperSetup(downscale, not all(lens.has_prior_focal_length for lens in lenses), factory)

    def view_graph(tracks_a_pair: int) -> ViewGraph:
        pixels, fewer = select_tracks([found.pixels for found in features], matches, tracks_a_pair)
        turned = map(to_sensor, pixels, photos, turns)
        return ViewGraph(dict(enumerate(map(describe_lens, lenses))), dict(enumerate(turned)), fewer)

    thin = view_graph(_FIRST_TRACKS_A_PAIR)
    start, thin, setup = _solve_and_test_focals(thin, setup, workers)
    solutions = []
    for model in complete_model(replace(view_graph(_TRACKS_A_PAIR), lenses=thin.lenses), start, setup):
        upside_down = find_upside_down_images(model, downscale, factory=factory)
        corrected = [own + 2 * (image_id in upside_down) for image_id, own in enumerate(turns, 1)]
        solutions.append((model.turn_upside_down(upside_down), corrected))
    return solutions, setup.free_focal


def _solve_and_test_focals(
    graph: ViewGraph, setup: MapperSetup, workers: int | None
) -> tuple[SparseModel | None, ViewGraph, MapperSetup]:
    """Return the largest model, with the graph and the setup that suit its focal lengths.

    A tag holds until the photos refute it.
    """
    model, free = _solve_largest(graph, setup, workers), replace(setup, free_focal=True)
    if setup.free_focal:
        return model, graph, setup
    if not model:
        return _solve_largest(graph, free, workers), graph, free
    if better_px := estimate_focal_lengths(model, setup.downscale, factory=setup.factory):
        setup = free
    calibrated_px = {lens_id: params[0] for lens_id, (*_, params) in model.lenses.items()}
    graph, ratios = graph.with_focal_lengths(better_px or calibrated_px)
    if np.abs(np.log(ratios)).max() > (_WRONG_FOCAL if len(graph.pixels) > _SUB_BLOCK else _OPEN_LOOP):
        model = _solve_largest(graph, setup, workers) or model
    return model, graph, setup


def _solve_largest(graph: ViewGraph, setup: MapperSetup, workers: int | None) -> SparseModel | None:
    """Return the largest model that the sub-blocks make together."""
    solved = _map_sub_blocks(graph.split(_SUB_BLOCK), setup, workers)
    if not (models := sorted(solved, key=lambda one: -len(one.images))):
        return None
    merged = merge_models(models)
    if len(merged.images) == len(models[0].images):
        return models[0]
    with step("Joining sub-blocks"):
        return adjust_roughly(merged, setup)


def _map_sub_blocks(graphs: list[ViewGraph], setup: MapperSetup, workers: int | None) -> list[SparseModel]:
    """Map them in other processes, since the mapper holds the GIL. What those leave is mapped here."""
    solved, jobs = list[list[SparseModel]](), min(worker_count(workers), len(graphs))
    with step("Solving cameras", sum(len(graph.pixels) for graph in graphs)) as advance:
        if jobs > 1:
            pool = {"max_nbytes": None, "idle_worker_timeout": _IDLE_S, "inner_max_num_threads": 1}
            # The system may end a process to free its memory.
            with suppress(BrokenProcessPool), joblib.parallel_config("loky", n_jobs=jobs, **pool):
                tasks = (joblib.delayed(map_photos)(graph, setup) for graph in graphs)
                for models in joblib.Parallel(return_as="generator")(tasks):
                    advance(len(graphs[len(solved)].pixels))
                    solved.append(models)
        solved += [map_photos(graph, setup, lambda: advance(1)) for graph in graphs[len(solved) :]]
    return [model for models in solved for model in models]
