"""A block of float32 lanes that numba kernels keep in registers.

LLVM vectorises a plain loop over an embedding, but stores the running sum after every
neighbour. These intrinsics name the vector, and LLVM maps it to whatever the CPU has.
Matrices are C-contiguous; a block that hangs over the end of a row is cut there.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 32
_INDEX = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(_INDEX, LANES)
_LANE_NUMBERS = ir.Constant(_INDICES, list(range(LANES)))
_ZEROS = ir.Constant(_FLOATS, None)


def aligned_empty(shape: tuple[int, ...], alignment: int = 16) -> np.ndarray:
    """Return a float32 array that starts at a multiple of so many floats: 16 are a cache line."""
    size = math.prod(shape)
    floats = np.empty(size + 2 * alignment, np.float32)
    start = -(floats.ctypes.data // floats.itemsize) % alignment
    return floats[start : start + size].reshape(shape)


class Block(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Block")


@register_model(Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block_type: Any) -> None:
        super().__init__(manager, block_type, _FLOATS)


_BLOCK = Block()


def _repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(empty, scalar, _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INDICES, None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """Return a block's address, whether it lies whole inside its row, and which lanes do."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, column = arguments[1:3]
    width = builder.extract_value(matrix.shape, 1)
    address = builder.gep(matrix.data, [builder.add(builder.mul(row, width), column)])
    left = builder.trunc(builder.sub(width, column), _INDEX)
    inside = builder.icmp_signed("<", _LANE_NUMBERS, _repeat(builder, left))
    whole = builder.icmp_signed(">=", left, _INDEX(LANES))
    return builder.bitcast(address, _FLOATS.as_pointer()), whole, inside


@intrinsic
def zeros(_: Any) -> Any:
    return _BLOCK(), lambda *_: _ZEROS


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Load `matrix[row, column:column + LANES]`, with 0 past the end of the row."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole, inside = _locate(context, builder, signature, arguments)
        block = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(builder.load(address, align=4), block)
            with masked:
                name = f"llvm.masked.load.v{LANES}f32.p0"
                builder.store(
                    _call(builder, name, _FLOATS, address, _INDEX(4), inside, _ZEROS), block
                )
        return builder.load(block)

    return _BLOCK(matrix, types.int64, types.int64), build


@intrinsic
def load_packed(_: Any, panel: Any, row: Any) -> Any:
    """Load a row of a matrix that is exactly LANES wide, which takes no arithmetic to find."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        blocks = builder.bitcast(floats, _FLOATS.as_pointer())
        return builder.load(builder.gep(blocks, [arguments[1]]), align=4)

    return _BLOCK(panel, types.int64), build


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, block: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, whole, inside = _locate(context, builder, signature, arguments)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(arguments[3], address, align=4)
            with masked:
                name = f"llvm.masked.store.v{LANES}f32.p0"
                _call(builder, name, ir.VoidType(), arguments[3], address, _INDEX(4), inside)

    return types.void(matrix, types.int64, types.int64, block), build


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start fetching a block that will be needed soon."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, _, _ = _locate(context, builder, signature, arguments)
        floats = builder.bitcast(address, ir.FloatType().as_pointer())
        for line in range(0, LANES, 16):
            start = builder.gep(floats, [_INDEX(line)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), start, *map(_INDEX, (0, 3, 1)))

    return types.void(matrix, types.int64, types.int64), build


@intrinsic
def multiply_add(_: Any, factor: Any, block: Any, total: Any) -> Any:
    """Return `factor * block + total`, where `factor` is a block or a number."""
    by_block = factor == _BLOCK

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors = arguments[0] if by_block else _repeat(builder, arguments[0])
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, factors, *arguments[1:])

    return _BLOCK(_BLOCK if by_block else types.float32, block, total), build


@intrinsic
def lane_sum(_: Any, block: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, real = f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType()
        return _call(builder, name, real, real(-0.0), arguments[0], fastmath=("reassoc",))

    return types.float32(block), build


@intrinsic
def lanes_at_least(_: Any, block: Any, floor: Any) -> Any:
    """Return a bit for each lane that is at least `floor`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        passed = builder.fcmp_ordered(">=", arguments[0], _repeat(builder, arguments[1]))
        return builder.zext(builder.bitcast(passed, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(block, types.float32), build
