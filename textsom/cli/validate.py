"""The `validate` command: compare candidate map shapes by Huh's (2003) resampling tests."""

import math
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import numpy as np

from textsom.cli.options import Encoding, Jobs, Json
from textsom.cli.output import print_json, print_result, print_table
from textsom.errors import InputError, LimitError
lazy from textsom import KohonenSOM
lazy from textsom.analysis.preprocessing import load_feature_matrix, warn_if_sampled
lazy from textsom.loader import open_directory
lazy from textsom.som.message_length import LayerChoice
lazy from textsom.som.validity import (
    Validity,
    compute_total_variance,
    propose_layers,
    propose_shapes,
    rank_maps,
)
lazy from textsom.views.training_data import sample_training_rows

MAX_NODES = 4096
_HEADINGS = {
    "shape": "Shape",
    "apparent": "Apparent",
    "split_half": "Split-half",
    "bootstrap": "Bootstrap",
    "bootstrap_error": "+/-",
    "topographic_error": "Topographic error",
    "stability": "Neighbours kept",
    "message_bits": "Message, bits",
}


def validate_maps(
    source: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="A numeric table, a collection or a study."),
    ],
    shape: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROWSxCOLUMNS", help="A candidate shape, such as 12x4. May be repeated."
        ),
    ] = None,
    radius: Annotated[
        str | None,
        typer.Option(
            metavar="START:END", help="The initial and final neighbourhood radius, such as 3:1."
        ),
    ] = None,
    repeats: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, help="Resampling rounds. Default: 10, or 3 for over 20,000 values."
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL", help="Exclude a column, such as a class label. May be repeated."
        ),
    ] = None,
    map: Annotated[
        str | None, typer.Option(metavar="NAME", help="The map to validate, in a study.")
    ] = None,
    standardize: Annotated[
        bool,
        typer.Option(help="Scale a table's columns to unit variance. They are always centred."),
    ] = True,
    hexagonal: Annotated[
        bool, typer.Option("--hexagonal", help="Use a hexagonal lattice.")
    ] = False,
    sample: Annotated[int, typer.Option(min=10, help="Use at most this many rows.")] = 5000,
    seed: Annotated[int, typer.Option(min=0, help="The random seed for resampling.")] = 0,
    encoding: Encoding = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Compare map shapes by their error on held-out rows, and recommend one."""
    shapes = [*dict.fromkeys(_parse_shape(text) for text in shape or [])]
    radii = _parse_radius(radius)

    choice = None
    if source.is_dir():
        if ignore or (not shapes and (radii or hexagonal)):
            raise InputError(
                "With a collection or a study, --ignore is not supported, and --radius and "
                "--hexagonal require --shape."
            )
        X, choice = _load_training_data(source, map, sample)
    elif map is not None:
        raise InputError(f"--map names one of a study's maps, but {source} is not a study.")
    else:
        X = load_feature_matrix(
            source, encoding=encoding, ignore=ignore or (), standardize=standardize, max_rows=sample
        )
    if choice and not shapes:
        candidates = propose_layers(choice.layer, len(choice.lengths) - 1)
    else:
        choice, topology = None, "hexagonal" if hexagonal else "rectangular"
        shapes = shapes or propose_shapes(len(X))
        candidates = [KohonenSOM(size, radius=radii, topology=topology) for size in shapes]
    repeats = repeats or (10 if X.size <= 20_000 else 3)
    ranked = rank_maps(X, candidates, repeats=repeats, seed=seed, jobs=jobs)
    results = _tabulate_results(ranked, shapes, choice)
    if as_json:
        print_json(results)
        return
    keys = [key for key in _HEADINGS if key in results[0]]
    print_table([_HEADINGS[key] for key in keys], ([row[key] for key in keys] for row in results))
    print_result(
        "\n" + (_format_layer_advice(ranked, choice) if choice else _format_shape_advice(ranked))
    )
    if not choice and ranked[0].bootstrap > 0.9 * (variance := compute_total_variance(X)):
        print_result(
            f"A single node would score {variance:.3g}, so these maps do not generalize: "
            "node positions are not stable across samples."
        )


def _parse_shape(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX×*]\s*(\d{1,9})\s*", text)
    rows, columns = map(int, match.groups()) if match else (0, 0)
    if not rows * columns:
        raise InputError(f"A shape is rows x columns, such as 12x4, not {text[:40]!r}.")
    if rows * columns > MAX_NODES:
        raise LimitError(f"Give a shape of at most {MAX_NODES:,} nodes; {text} has more.")
    return rows, columns


def _parse_radius(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,9})\s*:\s*(\d{1,9})\s*", text)
    if not match or int(match[1]) < int(match[2]):
        raise InputError(
            f"A radius is START:END in whole nodes, falling, such as 3:1; not {text[:40]!r}."
        )
    return int(match[1]), int(match[2])


def _load_training_data(
    directory: Path, map_name: str | None, max_rows: int
) -> tuple[np.ndarray, LayerChoice | None]:
    """Return a sample of a map's training vectors, and its layer choice if it has one."""
    source = open_directory(directory)
    source_map = source.dataset.get_map(map_name)
    rows, row_count = sample_training_rows(source, source_map, max_rows)
    warn_if_sampled(max_rows, row_count)
    return rows, source_map.choice and replace(source_map.choice, layer=source_map.layer)


def _format_shape(shape: tuple[int, int]) -> str:
    return f"{shape[0]}x{shape[1]}"


def _tabulate_results(
    ranked: list[Validity], shapes: list[tuple[int, int]], choice: LayerChoice | None
) -> list[dict[str, Any]]:
    """Return one JSON record per candidate, in the order of `shapes`, or else by layer."""
    rows = {}
    for rank, result in enumerate(ranked, 1):
        row = asdict(result) | {
            "shape": _format_shape(result.shape),
            "rank": rank,
            "recommended": rank == 1,
        }
        if choice:
            layer = result.shape[0].bit_length() - 1
            row["message_bits"] = round(choice.lengths[layer])
            row["message_lower_bound"] = round(choice.lower_bounds[layer])
            row["recommended"] = layer == choice.layer
        rows[result.shape] = row
    return [rows[shape] for shape in shapes or sorted(rows)]


def _format_shape_advice(ranked: list[Validity]) -> str:
    best, *others = ranked
    best_shape = _format_shape(best.shape)
    if not others:
        return (
            f"The mean squared error of a {best_shape} map is {best.bootstrap:.3g} in the "
            f"bootstrap, and {best.apparent:.3g} on its training rows. Give another --shape to "
            "compare with."
        )
    advice = (
        f"Use {best_shape}: it has the lowest error on held-out rows (bootstrap "
        f"{best.bootstrap:.3g}, against {others[0].bootstrap:.3g} for "
        f"{_format_shape(others[0].shape)})."
    )
    tied_shapes = [
        _format_shape(other.shape)
        for other in others
        if other.bootstrap - best.bootstrap
        < 2 * math.hypot(best.bootstrap_error, other.bootstrap_error)
    ]
    if tied_shapes:
        advice += (
            f"\nIts lead over {', '.join(tied_shapes)} is within sampling error; "
            "increase --repeats."
        )
    return advice + "\nThe apparent error is biased towards large maps; do not use it."


def _format_layer_advice(ranked: list[Validity], choice: LayerChoice) -> str:
    displayed_shape = _format_shape((1 << choice.layer,) * 2)
    best_bootstrap_shape = _format_shape(ranked[0].shape)
    advice = f"Use {displayed_shape}, the layer that the map shows: "
    if choice.shortest_layer == choice.layer:
        advice += "it describes the rows in the fewest bits."
    else:
        advice += (
            f"{_format_shape((1 << choice.shortest_layer,) * 2)} describes the rows in the "
            "fewest bits, "
            "but is too coarse to read."
        )
    if best_bootstrap_shape != displayed_shape:
        advice += (
            f"\n{best_bootstrap_shape} does best in the bootstrap, which also requires "
            "maps of different samples to have the same layout."
        )
    return advice
