"""One tile of the matrix product, accumulated in vector registers and compared before it is stored.

A BLAS product would store every score for a second pass to load, and would start its own threads.
"""

from collections.abc import Callable, Sequence
from functools import partial

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, config
from numba.core.base import BaseContext
from numba.core.typing import BaseContext as BaseTypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic

type _Intrinsic = tuple[Signature, Callable[..., ir.Value]]  # a signature and its code generator

_CPU_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_NAME is None else ""

# The accumulators take 24 of AVX-512's 32 registers, or 12 of AVX2's 16.
PANEL_ROWS = 64 if "+avx512f" in _CPU_FEATURES else 16
TILE_QUERIES = 6

_VECTOR_TYPE = ir.VectorType(ir.FloatType(), PANEL_ROWS)
_LANE_TYPE = ir.IntType(32)


def _emit_broadcast(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    first_lane = builder.insert_element(_VECTOR_TYPE(None), value, _LANE_TYPE(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(_LANE_TYPE, PANEL_ROWS)(None))


def _emit_intrinsic_call(builder: ir.IRBuilder, name: str, *vectors: ir.Value) -> ir.Value:
    function_type = ir.FunctionType(_VECTOR_TYPE, [_VECTOR_TYPE] * len(vectors))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{PANEL_ROWS}f32"),
        vectors,
    )


def _emit_score_tile(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    index_type = context.get_value_type(types.intp)
    p, panels, offsets, panel, tiles, tile, limits, scores, masks = (
        context.make_array(argument_type)(context, builder, value)
        if isinstance(argument_type, types.Array)
        else value
        for argument_type, value in zip(signature.args, arguments, strict=True)
    )
    column_count = builder.extract_value(tiles.shape, 1)

    def get_vector_pointer(array: cgutils.Structure, offset: ir.Value) -> ir.Value:
        start = builder.gep(array.data, [builder.mul(offset, index_type(PANEL_ROWS))])
        return builder.bitcast(start, _VECTOR_TYPE.as_pointer())

    def load_query_value(array: cgutils.Structure, group: ir.Value, query: int) -> ir.Value:
        offset = builder.add(builder.mul(group, index_type(TILE_QUERIES)), index_type(query))
        return _emit_broadcast(builder, builder.load(builder.gep(array.data, [offset])))

    def accumulate_columns(accumulate_term: Callable[[ir.Value, ir.Value, ir.Value], ir.Value]) -> None:
        with cgutils.for_range(builder, column_count) as loop:
            vector_index = builder.add(builder.mul(panel, column_count), loop.index)
            coordinates = builder.load(get_vector_pointer(panels, vector_index), align=4)
            group = builder.add(builder.mul(tile, column_count), loop.index)
            for query, total in enumerate(accumulators):
                builder.store(
                    accumulate_term(coordinates, load_query_value(tiles, group, query), builder.load(total)),
                    total,
                )

    def add_axis_distance(row_values: ir.Value, query_values: ir.Value, total: ir.Value) -> ir.Value:
        return builder.fadd(
            total, _emit_intrinsic_call(builder, "fabs", builder.fsub(row_values, query_values))
        )

    def maximize_axis_distance(row_values: ir.Value, query_values: ir.Value, total: ir.Value) -> ir.Value:
        axis_distance = _emit_intrinsic_call(builder, "fabs", builder.fsub(row_values, query_values))
        return builder.select(builder.fcmp_ordered(">", axis_distance, total), axis_distance, total)

    accumulators = [cgutils.alloca_once_value(builder, _VECTOR_TYPE(None)) for _ in range(TILE_QUERIES)]
    with builder.if_else(builder.fcmp_ordered("==", p, p.type(2))) as (euclidean_branch, other_branch):
        with euclidean_branch:
            accumulate_columns(partial(_emit_intrinsic_call, builder, "fmuladd"))
        with (
            other_branch,
            builder.if_else(builder.fcmp_ordered("==", p, p.type(1))) as (manhattan_branch, chebyshev_branch),
        ):
            with manhattan_branch:
                accumulate_columns(add_axis_distance)
            with chebyshev_branch:
                accumulate_columns(maximize_axis_distance)
    offset = builder.load(get_vector_pointer(offsets, panel), align=4)
    totals = [builder.fadd(builder.load(total), offset) for total in accumulators]

    comparisons = [
        builder.fcmp_ordered("<=", total, load_query_value(limits, tile, query))
        for query, total in enumerate(totals)
    ]
    bitmasks = [builder.bitcast(lanes, ir.IntType(PANEL_ROWS)) for lanes in comparisons]
    combined_mask = bitmasks[0]
    for bitmask in bitmasks[1:]:
        combined_mask = builder.or_(combined_mask, bitmask)
    has_candidate = builder.icmp_unsigned("!=", combined_mask, combined_mask.type(0))
    with builder.if_then(has_candidate):
        for query, (total, bitmask) in enumerate(zip(totals, bitmasks, strict=True)):
            builder.store(total, get_vector_pointer(scores, index_type(query)), align=4)
            builder.store(builder.zext(bitmask, ir.IntType(64)), builder.gep(masks.data, [index_type(query)]))
    return has_candidate


@intrinsic  # type: ignore[untyped-decorator]
def score_tile(
    _: BaseTypingContext,
    p: types.Type,
    panels: types.Type,
    offsets: types.Type,
    panel: types.Type,
    tiles: types.Type,
    tile: types.Type,
    limits: types.Type,
    scores: types.Type,
    masks: types.Type,
) -> _Intrinsic:
    """Score a panel of rows against a tile of queries, and return whether any score is within its limit.

    The score of row r for query q is offsets[panel, r] + panels[panel, :, r] @ tiles[tile, :, q]; for p = 1
    or infinity, the p-norm of the difference replaces the product. Its limit is
    limits[tile * TILE_QUERIES + q]. If the result is True, scores[q, r] is the score, and bit r of masks[q]
    is set if it is within the limit. `masks` is int64, the other arrays are float32, and all are
    C-contiguous.
    """
    return types.boolean(
        types.float64, panels, offsets, types.intp, tiles, types.intp, limits, scores, masks
    ), _emit_score_tile


@intrinsic  # type: ignore[untyped-decorator]
def count_trailing_zeros(_: BaseTypingContext, mask: types.Type) -> _Intrinsic:
    """Return the index of the lowest set bit of the nonzero `mask`."""

    def emit_count(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), emit_count
