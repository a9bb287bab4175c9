"""``Lanes``: sixteen float64 values that compiled code treats as one number.

numba's own vectoriser gives up on most of our loops, so kernels say outright which values go side by
side, usually one cell to a lane. Arithmetic, comparisons, ``abs``, ``min`` and ``max`` work as on floats,
and plain numbers mix in. LLVM maps each operation to the vector instructions that the processor has.
Loads and stores are not bounds-checked: pad arrays with `padded`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

WIDTH = 16

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Lanes = Any  # exists only in compiled code


def padded(count: int) -> int:
    """Round up to a whole number of lanes."""
    return -(-count // WIDTH) * WIDTH


def aligned(*shape: int) -> Floats:
    """An uninitialised array that starts on a cache line."""
    size = math.prod(shape)
    buffer = np.empty(size + 8)
    start = -buffer.__array_interface__["data"][0] // 8 % 8
    return buffer[start : start + size].reshape(shape)


class _Vector(types.Type):
    def __init__(self, element: ir.Type) -> None:
        self.layout = ir.VectorType(element, WIDTH)
        super().__init__(name=f"Lanes({element})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.layout)


_LANES, _MASK = _Vector(ir.DoubleType()), _Vector(ir.IntType(1))
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_KINDS = {
    "v": (_Vector, types.Number),  # lanes, or a number copied to every lane
    "m": (_Vector,),
    "i": (types.Integer,),
    "a": (types.Array,),
}


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(kinds: str, result: Any, emit: Callable[..., Any], extends: Any = None) -> Any:
    """Give compiled code a new function, or teach ``extends`` about lanes. ``emit`` writes its LLVM code."""

    def compiled_only(*arguments: Any) -> Any:
        raise TypeError("lanes exist only in compiled code")

    def infer(*given: Any) -> Any:
        fits = all(isinstance(each, _KINDS[kind]) for kind, each in zip(kinds, given, strict=True))
        contiguous = all(each.layout == "C" for each in given if isinstance(each, types.Array))
        ours = extends is None or any(isinstance(each, _Vector) for each in given)
        return result if fits and contiguous and ours else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = []
        for kind, given, value in zip(kinds, signature.args, arguments, strict=True):
            if kind == "a":
                value = context.make_array(given)(context, builder, value).data
            elif kind == "i":
                value = context.cast(builder, value, given, types.int64)
            elif isinstance(given, types.Number):
                value = _spread(builder, context.cast(builder, value, given, types.float64))
            values.append(value)
        emitted = emit(builder, *values)
        return context.get_dummy_value() if result is types.none else emitted

    function = extends or compiled_only
    typers = (lambda a: infer(a), lambda a, b: infer(a, b), lambda a, b, c: infer(a, b, c))
    type_callable(function)(lambda context: typers[len(kinds) - 1])
    if extends is None:
        lower_builtin(function, types.VarArg(types.Any))(lower)
    else:
        mixed = [(_Vector, types.Number), (types.Number, _Vector)] if len(kinds) == 2 else []
        for signature in [(_Vector,) * len(kinds), *mixed]:
            lower_builtin(function, *signature)(lower)
    return function


def _call(name: str, returns: ir.Type = _LANES.layout) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any, **options: Any) -> Any:
        signature = ir.FunctionType(returns, [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, values, **options)

    return emit


def _instruction(name: str, *options: str) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*options, *values)


def _pick(order: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(order, a, b), a, b)


def _on_bits(name: str) -> Any:
    def emit(builder: Any, value: Any, operand: Any) -> Any:
        bits = getattr(builder, name)(builder.bitcast(value, _BITS), _spread(builder, operand))
        return builder.bitcast(bits, _LANES.layout)

    return _define("vi", _LANES, emit)


def _address(builder: Any, data: Any, index: Any, stride: int) -> Any:
    return builder.bitcast(
        builder.gep(data, [builder.mul(index, index.type(stride))]), _LANES.layout.as_pointer()
    )


def _loader(stride: int) -> Any:
    return _define(
        "ai",
        _LANES,
        lambda builder, data, index: builder.load(_address(builder, data, index, stride), align=8),
    )


def _storer(stride: int) -> Any:
    def emit(builder: Any, data: Any, index: Any, value: Any) -> None:
        builder.store(value, _address(builder, data, index, stride), align=8)

    return _define("aiv", types.none, emit)


def _any(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


def _reduction(name: str, identity: float) -> Callable[..., Any]:
    combine = _call(f"vector.reduce.{name}", ir.DoubleType())
    return lambda builder, value: combine(builder, ir.DoubleType()(identity), value, fastmath=("reassoc",))


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define("vv", _LANES, _instruction(_opcode), getattr(operator, _name))
    _define("vv", _LANES, _instruction(_opcode), getattr(operator, f"i{_name}"))
for _name, _order in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define("vv", _MASK, _instruction("fcmp_ordered", _order), getattr(operator, _name))
_define("mm", _MASK, _instruction("and_"), operator.and_)
_define("v", _LANES, _instruction("fneg"), operator.neg)
_define("v", _LANES, _call("fabs"), abs)
_define("vv", _LANES, _pick("<"), min)  # with a NaN, min and max give their second argument
_define("vv", _LANES, _pick(">"), max)

spread = _define("v", _LANES, lambda builder, value: value)
sqrt = _define("v", _LANES, _call("sqrt"))
fma = _define("vvv", _LANES, _call("fmuladd"))  # a * b + c
where = _define("mvv", _LANES, _instruction("select"))

# Across the lanes.
any_lane = _define("m", types.boolean, _any)
lane = _define("vi", types.float64, _instruction("extract_element"))
total = _define("v", types.float64, _reduction("fadd", 0))
product = _define("v", types.float64, _reduction("fmul", 1))
largest = _define("v", types.float64, _call("vector.reduce.fmax", ir.DoubleType()))
smallest = _define("v", types.float64, _call("vector.reduce.fmin", ir.DoubleType()))

# On the bit patterns, with an integer operand.
keep_bits, set_bits = _on_bits("and_"), _on_bits("or_")
shift_left, shift_right = _on_bits("shl"), _on_bits("lshr")

# Consecutive elements of a C-contiguous float64 array: from an offset into its flattened form, or a row
# of a *tile*, an array of shape (rows, WIDTH).
load, store = _loader(1), _storer(1)
row, set_row = _loader(WIDTH), _storer(WIDTH)
