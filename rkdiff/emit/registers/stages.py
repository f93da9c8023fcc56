"""The registers of the DPU's arithmetic: its BS, BN and EW stages, its lookup tables and its output converter.

In int8 the values between the stages are integers. Each function here takes what one of them is worth, and gives that
back where its stage changes it.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rkdiff.emit import tables
from rkdiff.emit.activation import Activation
from rkdiff.emit.chips import dialect_of
from rkdiff.emit.maps import FeatureMap
from rkdiff.emit.registers import dpu
from rkdiff.emit.registers.settings import Address, Settings, Why
from rkdiff.layout.quantise import MULTIPLIER_SHIFT, KernelScales, Quantisation, fixed_point

if TYPE_CHECKING:
    from rkdiff.emit.ops.affine import Affine
    from rkdiff.emit.ops.convolution import Convolution

_BIAS, _WEIGHT_OFFSET, _MULTIPLIER = 1, 2, 4
"""The bits of BRDMA_DATA_USE and NRDMA_DATA_USE."""
_READERS = {"BS": "BRDMA", "BN": "NRDMA"}
_SAME_SCALE = 1e-3
"""Scales this close move no int8 value by more than a quarter of a step, so a copy does not convert between them."""
_TABLES_END_TO_END = 2
_ELEMENTWISE_CONSTANTS = 8
_LARGEST_INTEGER = 2**31 - 1
_LONGEST_SHIFT = 36
_SHIFT_AFTER_SLOPES = 8


class Unit(NamedTuple):
    """The real value of one step of an integer."""

    size: float
    formula: str

    def shifted(self, bits: int) -> Unit:
        """After the integers are multiplied by 2^bits."""
        return Unit(self.size / 2**bits, f"{self.formula} / 2^{bits}" if bits > 0 else f"{self.formula} * 2^{-bits}")


def _bits(value: float, unit: Unit | None) -> int:
    """A real number as a 32-bit operand."""
    if unit is None:
        return int(np.float32(value).view(np.uint32))
    return round(max(min(value / unit.size, _LARGEST_INTEGER), -_LARGEST_INTEGER)) % 2**32


def _half_bits(value: float) -> int:
    return int(np.float16(value).view(np.uint16))


def _add_constant(settings: Settings, stage: str, why: Why, bits: int) -> None:
    settings.set(f"DPU_{stage}_CFG", why, **{f"{stage}_BYPASS": 0, f"{stage}_ALU_BYPASS": 0, f"{stage}_ALU_ALGO": 2})
    settings.set(f"DPU_{stage}_ALU_CFG", why, **{f"{stage}_ALU_OPERAND": bits % 2**32})


def _multiply(settings: Settings, stage: str, why: Why, bits: int) -> None:
    settings.set(f"DPU_{stage}_CFG", why, **{f"{stage}_BYPASS": 0, f"{stage}_MUL_BYPASS": 0})
    settings.set(f"DPU_{stage}_MUL_CFG", why, **{f"{stage}_MUL_OPERAND": bits % 2**16})


def _shift(settings: Settings, stage: str, why: Why, positive: int, negative: int) -> None:
    settings.set(f"DPU_{stage}_MUL_CFG", why, **{f"{stage}_MUL_SHIFT_VALUE": positive})
    settings.set("DPU_DATA_FORMAT", why, **{f"{stage}_MUL_SHIFT_VALUE_NEG": negative})


def _read_for_each_channel(settings: Settings, stage: str, why: Why, columns: int) -> None:
    reader = _READERS[stage]
    settings.set(f"DPU_RDMA_RDMA_{reader}_CFG", why, **{f"{reader}_DATA_USE": columns})


def add_from_memory(settings: Settings, stage: str, why: Why) -> None:
    _add_constant(settings, stage, why, 0)
    settings.set(f"DPU_{stage}_CFG", why, **{f"{stage}_ALU_SRC": "MEMORY"})
    _read_for_each_channel(settings, stage, why, _BIAS)


def multiply_from_memory(settings: Settings, stage: str, why: Why, also: int = 0) -> None:
    _multiply(settings, stage, why, 0)
    settings.set(f"DPU_{stage}_MUL_CFG", why, **{f"{stage}_MUL_SRC": "MEMORY"})
    _read_for_each_channel(settings, stage, why, _MULTIPLIER | also)


def channel_address(stage: str, buffer: str, channel: int, each: int) -> Address:
    """Of the operands that a stage reads for each channel."""
    return Address(
        f"DPU_RDMA_RDMA_{stage}_BASE_ADDR", buffer, channel * each,
        lambda: f"earlier channels * bytes for each = {channel}*{each} = {channel * each}",
    )  # fmt: skip


def after_convolution(settings: Settings, conv: Convolution) -> None:
    """Bias in the BS stage, an addend in the EW stage, and the activation in the BN stage or after that addend."""
    activation, unit = conv.activation, None
    settings.set(dpu.READER_MODE, "the sums come from the convolution, not from memory", MRDMA_DISABLE=1)
    if conv.bias:
        add_from_memory(settings, "BS", "a bias for each channel is read from memory and added")
    if conv.input.quantisation and conv.kernel_scales:
        unit = _common_weight_scale(settings, conv.input.quantisation.stored, conv.kernel_scales)
        if activation and activation.slopes:
            if not conv.kernel_scales.differ:
                _multiply(settings, "BS", f"2^{MULTIPLIER_SHIFT}, as all kernels have one scale", 2**MULTIPLIER_SHIFT)
            unit = _room_for_slopes(settings, activation, unit, conv.output)
        elif activation and activation.table:
            unit = _as_converted(unit, conv.output)
    if activation and (conv.joining.activates_first or not conv.addend):
        unit = _activate(settings, "BN", activation, unit)
    if conv.addend:
        dpu.read_addend(settings, conv.addend)
        relu = activation is not None and not conv.joining.activates_first
        settings.set("DPU_EW_CFG", "a ReLU that follows the second operand runs in this stage", EW_RELU_BYPASS=not relu)
        join = _add_to_sums if conv.joining.operator == "Add" else _multiply_sums
        unit = join(settings, conv, conv.addend, unit)
    if unit:
        _rescale(settings, unit, conv.output)


def _common_weight_scale(settings: Settings, input: Quantisation, kernels: KernelScales) -> Unit:
    settings.set("DPU_BS_OW_CFG", "int8 sums are corrected for the weights' zero points", OD_BYPASS=0)
    if kernels.differ:
        why = "the bias table also gives each channel's weight zero point and multiplier"
        multiply_from_memory(settings, "BS", why, also=_BIAS | _WEIGHT_OFFSET)
        settings.set("DPU_BS_OW_CFG", why, OW_SRC="MEMORY")
        why = f"a multiplier is its channel's weight scale / the largest one * 2^{MULTIPLIER_SHIFT}"
        _shift(settings, "BS", why, MULTIPLIER_SHIFT, MULTIPLIER_SHIFT)
    else:
        settings.set("DPU_BS_OW_OP", "minus the one zero point of the weights", OW_OP=-int(kernels.zero_points[0]))
    return Unit(input.scale * kernels.common, "input scale * largest weight scale")


def _room_for_slopes(settings: Settings, activation: Activation, unit: Unit, output: FeatureMap) -> Unit:
    assert output.quantisation
    bits = activation.slope_shift
    excess = max(fixed_point(unit.shifted(bits).size / output.quantisation.stored.scale)[1] - _LONGEST_SHIFT, 0)
    why = (
        f"negative sums shift by {MULTIPLIER_SHIFT} + {excess}, to keep OUT_CVT_SHIFT within {_LONGEST_SHIFT}; "
        f"positive ones by {bits} less, since negative ones gain those bits from the slope"
    )
    _shift(settings, "BS", why, MULTIPLIER_SHIFT + excess - bits, MULTIPLIER_SHIFT + excess)
    return unit.shifted(bits - excess)


def _as_converted(unit: Unit, output: FeatureMap) -> Unit:
    """The unit with its ratio to the output's scale rounded to the output converter's 15 bits."""
    assert output.quantisation
    wanted = output.quantisation.stored.scale
    scale, shift = fixed_point(float(np.float32(unit.size)) / wanted)
    return unit._replace(size=math.ldexp(scale, -shift) * wanted)


def _add_to_sums(settings: Settings, conv: Convolution, addend: FeatureMap, unit: Unit | None) -> Unit | None:
    settings.set("DPU_EW_CFG", "the addend is added to the sums", EW_OP_CVT_BYPASS=0, EW_ALU_ALGO="ADD")
    if unit is None or addend.quantisation is None:
        return None
    other = addend.quantisation.stored
    unit = _shift_sums(settings, conv, unit, max(-fixed_point(other.scale / unit.size)[1], 0))
    _convert_operand(settings, other, other.scale / _as_converted(unit, conv.output).size)
    return unit


def _shift_sums(settings: Settings, conv: Convolution, unit: Unit, bits: int) -> Unit:
    """By that many bits to the right, in the BN stage. Where that stage multiplies by slopes, by at least eight."""
    why = f"the sums are shifted right by {bits}, or the addend's scale would not fit its field"
    if conv.activation and conv.activation.slopes:
        if bits < _SHIFT_AFTER_SLOPES:
            bits, why = _SHIFT_AFTER_SLOPES, "the sums lose some of the slopes' fraction bits before the second operand"
    elif bits:
        _multiply(settings, "BN", why, 1)
    else:
        return unit
    _shift(settings, "BN", why, bits, bits)
    return unit.shifted(-bits)


def _multiply_sums(settings: Settings, conv: Convolution, factor: FeatureMap, unit: Unit | None) -> Unit | None:
    settings.set("DPU_EW_CFG", "the sums are multiplied by the second operand", EW_OP_TYPE=1)
    if unit is None or factor.quantisation is None:
        return None
    _centre_operand(settings, factor.quantisation)
    unit = _as_converted(_shift_sums(settings, conv, unit, 0), conv.output)
    return Unit(unit.size * factor.quantisation.stored.scale, f"{unit.formula} * second operand's scale")


def _convert_operand(settings: Settings, operand: Quantisation, factor: float) -> None:
    scale, shift = fixed_point(abs(factor))
    scale = scale if factor > 0 else -scale
    why = f"second operand's scale / that of the first at this stage = {factor:.7g} = {scale} / 2^{shift}"
    settings.set("DPU_EW_CVT_SCALE_VALUE", why, EW_OP_CVT_SCALE=scale % 2**16, EW_OP_CVT_SHIFT=shift)
    _centre_operand(settings, operand)


def _centre_operand(settings: Settings, operand: Quantisation) -> None:
    why = f"the second operand's zero point, {operand.zero_point}, is taken off before it is scaled"
    settings.set("DPU_EW_CVT_OFFSET_VALUE", why, EW_OP_CVT_OFFSET=-operand.zero_point)
    settings.set("DPU_EW_CFG", why, EW_OP_CVT_BYPASS=0, EW_CVT_TYPE="OFFSET_FIRST")


def centre_input(settings: Settings, input: Quantisation) -> Unit:
    _add_constant(settings, "BS", f"the input's zero point, {input.zero_point}, is taken off", -input.zero_point)
    return Unit(input.stored.scale, "input scale")


def _rescale(settings: Settings, unit: Unit, output: FeatureMap) -> None:
    """The last stage turns integers that count in `unit` into the output's."""
    assert output.quantisation
    size, wanted = float(np.float32(unit.size)), output.quantisation.stored.scale
    scale, shift = fixed_point(size / wanted)

    def why() -> str:
        return f"{unit.formula} / output scale = {size:.7g} / {wanted:.7g} = {scale} / 2^{shift}"

    settings.set("DPU_OUT_CVT_SCALE", why, OUT_CVT_SCALE=scale % 2**16)
    settings.set("DPU_OUT_CVT_SHIFT", why, OUT_CVT_SHIFT=shift)
    settings.set("DPU_OUT_CVT_OFFSET", "the output's zero point", OUT_CVT_OFFSET=output.quantisation.zero_point)


def _activate(settings: Settings, stage: str, activation: Activation, unit: Unit | None) -> Unit | None:
    if activation.table:
        return _look_up(settings, activation.table, unit)
    if activation.bounds:
        _clamp(settings, stage, *activation.bounds, unit)
        return unit
    why = "negative values are multiplied by the slope"
    if activation.slope_buffer:
        multiply_from_memory(settings, stage, f"{why} of their channel")
    else:
        (stored,) = activation.stored_slopes(unit is not None).view("<u2").tolist()
        form = f"with {activation.slope_shift} fraction bits" if unit else "in fp16"
        _multiply(settings, stage, f"{why}, {form}", stored)
    settings.set(f"DPU_{stage}_CFG", why, **{f"{stage}_MUL_PRELU": 1})
    return unit


def _clamp(settings: Settings, stage: str, low: float, high: float, unit: Unit | None) -> None:
    """The hardware clamps at zero, so another floor is taken off before and put back after."""
    form = f"in units of {unit.size:.7g}" if unit else "in fp32"
    settings.set(f"DPU_{stage}_CFG", "the ReLU runs in this stage", **{f"{stage}_BYPASS": 0, f"{stage}_RELU_BYPASS": 0})
    if high < math.inf:
        why = f"the ceiling, max - min = {high:g} - {low:g}, {form}"
        settings.set(f"DPU_{stage}_CFG", why, **{f"{stage}_RELUX_EN": 1})
        settings.set(f"DPU_{stage}_RELUX_CMP_VALUE", why, **{f"{stage}_RELUX_CMP_DAT": _bits(high - low, unit)})
    if low:
        _add_constant(settings, stage, f"the floor of {low:g} is taken off before the ReLU, {form}", _bits(-low, unit))
        why = f"the floor of {low:g} is put back after the ReLU, {form}"
        if stage == "BS":
            _add_constant(settings, "BN", why, _bits(low, unit))
            return
        settings.set("DPU_EW_CFG", why, EW_BYPASS=0, EW_OP_BYPASS=0, EW_ALU_ALGO="ADD", EW_DATA_MODE="PER_PIXEL")
        for lane in range(_ELEMENTWISE_CONSTANTS):
            settings.set(f"DPU_EW_OP_VALUE_{lane}", why, **{f"EW_OPERAND_{lane}": _bits(low, unit)})


def _look_up(settings: Settings, function: tables.TableFunction, unit: Unit | None, zero_point: int = 0) -> Unit | None:
    """The BN stage brings x to the tables' units. An unbounded fp16 function leaves the task in the entries' units."""
    for register in dpu.POINTERS:
        why = "a task that uses the tables resets the register groups, and does not alternate them"
        settings.set(register, why, POINTER_PP_EN=0, EXECUTER_PP_EN=0, POINTER_PP_MODE=0)
        settings.set(register, why, POINTER_PP_CLEAR=1, EXECUTER_PP_CLEAR=1)
    factor, half = function.input_factor, tables.HALF_RANGE
    why = f"table units for one unit of x = {half} / {function.reach:.4g} = {factor:.6g}"
    if unit:
        scale, shift = fixed_point(unit.size * factor)
        why += f"; times {unit.formula} ({unit.size:.7g}) that is {scale} / 2^{shift}"
        _multiply(settings, "BN", why, scale)
        _shift(settings, "BN", why, shift, shift)
        centre = round(function.centre / unit.size * scale)
        why = f"-zero point * multiplier - the tables' centre = {-zero_point}*{scale} - {centre}"
        _add_constant(settings, "BN", why, -zero_point * scale - centre)
    else:
        _multiply(settings, "BN", f"{why}, in fp16", _half_bits(factor))
        offset = -(float(function.centre) * float(np.float16(factor)))
        _add_constant(settings, "BN", f"minus the tables' centre, in their units: {offset:g}", _bits(offset, None))
    settings.set("DPU_EW_CFG", f"{function.name} is looked up in the tables", EW_BYPASS=0, EW_LUT_BYPASS=0)
    why = f"the two tables lie end to end, over -{half} to 0 and 0 to {half}, in segments of 2^{tables.SEGMENT_BITS}"
    settings.set("DPU_LUT_CFG", why, LUT_LO_LE_MUX=_TABLES_END_TO_END, LUT_OFLOW_PRIORITY=1, LUT_HYBRID_PRIORITY=1)
    settings.set("DPU_LUT_INFO", why, LUT_LE_INDEX_SELECT=tables.SEGMENT_BITS, LUT_LO_INDEX_SELECT=tables.SEGMENT_BITS)
    settings.set("DPU_LUT_LE_START", why, LUT_LE_START=-half)
    settings.set("DPU_LUT_LO_END", why, LUT_LO_END=half)
    if function.slope_above:
        why = f"a slope of 1 above the tables = output factor / input factor = {function.output_factor:.6g} / "
        _slope(settings, "LO", "OFLOW", function.slope_above, f"{why}{factor:.6g}")
    if function.bounded and not unit:
        why = f"result = (entry + 1) / 2^15, as entries are f(x) * {tables.FULL_SCALE}"
        settings.set("DPU_OUT_CVT_OFFSET", why, OUT_CVT_OFFSET=1)
        settings.set("DPU_OUT_CVT_SHIFT", why, MINUS_EXP=15)
    if dialect := dialect_of(settings.chip):
        dialect.describe_table(settings, function, unit is None)
    return unit and Unit(1 / function.output_factor, "the unit of a table entry")


def _slope(settings: Settings, table: str, side: str, slope: float, why: str) -> None:
    scale, shift = fixed_point(slope)
    why += f" = {scale} / 2^{shift}"
    settings.set(f"DPU_LUT_{table}_SLOPE_SCALE", why, **{f"LUT_{table}_SLOPE_{side}_SCALE": scale})
    settings.set(f"DPU_LUT_{table}_SLOPE_SHIFT", why, **{f"LUT_{table}_SLOPE_{side}_SHIFT": shift})


def multiply_in_halves(settings: Settings, factor: float, meaning: str) -> None:
    root = math.sqrt(factor)
    why = f"{meaning}, {factor:.6g}, may be beyond fp16, so two stages each multiply by its root, {root:.5g}"
    for stage in "BS", "BN":
        _multiply(settings, stage, why, _half_bits(root))


def quantise(settings: Settings, output: Quantisation) -> None:
    """From floats."""
    multiply_in_halves(settings, 1 / output.stored.scale, "1 / output scale")
    _add_constant(
        settings, "BN", f"the output's zero point, {output.zero_point}, in fp32", _bits(output.zero_point, None)
    )
    settings.set("DPU_OUT_CVT_SCALE", "set in every task that computes in floats", FP32TOFP16_EN=1)


def slope_stage(activation: Activation, input: FeatureMap) -> str:
    """The stage that applies an activation in a task without a convolution."""
    return "BN" if input.quantisation and activation.slopes else "BS"


def on_one_map(settings: Settings, input: FeatureMap, output: FeatureMap, activation: Activation | None) -> None:
    """The arithmetic of a copy: any activation, and in int8 the change of scale."""
    before, after = input.quantisation, output.quantisation
    if activation and activation.table:
        _table_alone(settings, activation.table, before, output)
    elif before is None or after is None:
        if activation:
            _activate(settings, "BS", activation, None)
    else:
        alike = before.zero_point == after.zero_point and math.isclose(before.scale, after.scale, rel_tol=_SAME_SCALE)
        if alike and not activation:
            return
        unit = centre_input(settings, before)
        settings.set("DPU_OUT_CVT_OFFSET", "the output's zero point", OUT_CVT_OFFSET=after.zero_point)
        if activation and activation.slopes:
            bits = activation.slope_shift
            why = f"positive values gain {bits} fraction bits here, and negative ones from the slope"
            _multiply(settings, "BS", why, 2**bits)
            _shift(settings, "BS", why, 0, bits)
            unit, alike = unit.shifted(bits), False
        if activation:
            _activate(settings, slope_stage(activation, input), activation, unit)
        if not alike:
            _rescale(settings, unit, output)
        if activation and activation.bounds and activation.bounds[0]:
            _floor_with_zero_points(settings, round(activation.bounds[0] / unit.size), before, alike)


def _floor_with_zero_points(settings: Settings, floor: int, input: Quantisation, same_scale: bool) -> None:
    """The BS stage adds only one constant. Where the output has the input's scale, so does the output converter."""
    zero = input.zero_point
    _add_constant(settings, "BS", f"-zero point - floor = {-zero} - {floor}, in the input's units", -zero - floor)
    if same_scale:
        settings.set("DPU_BN_CFG", "this task has no use for the stage", BN_BYPASS=1, BN_ALU_BYPASS=1, BN_ALU_ALGO=0)
        settings.set("DPU_BN_ALU_CFG", "this task has no use for the stage", BN_ALU_OPERAND=0)
        settings.set("DPU_OUT_CVT_OFFSET", f"zero point + floor = {zero} + {floor}", OUT_CVT_OFFSET=zero + floor)


def _table_alone(
    settings: Settings, function: tables.TableFunction, input: Quantisation | None, output: FeatureMap
) -> None:
    unit = Unit(input.stored.scale, "input scale") if input else None
    if unit := _look_up(settings, function, unit, input.zero_point if input else 0):
        _rescale(settings, unit, output)
    if function.slope_below:
        why = f"below the tables, a line from the first entry to one unit at x = {function.tail:.4g}"
        _slope(settings, "LE", "UFLOW", function.slope_below, why)
        settings.set("DPU_EW_CFG", "max(result, 0) ends the line below the tables", EW_OP_BYPASS=0, EW_ALU_ALGO="MAX")


def affine(settings: Settings, work: Affine) -> None:
    """The gain in the BS stage, and the offset in the first stage that is free."""
    (gain, offset, step), input = work.operands, work.input.quantisation
    if input and not (work.gain and work.offset):
        centre_input(settings, input)
    if input and work.gain and offset is None and gain is not None and len(gain) == 1:
        step, gain = float(work.gain.values().item()) or step, None if gain.any() else gain
    form = f"in steps of {step:.7g}" if input else "in fp16"
    if gain is not None and len(gain) > 1:
        multiply_from_memory(settings, "BS", f"each channel is multiplied by its own constant, {form}")
    elif gain is not None:
        _multiply(settings, "BS", f"the features are multiplied by {gain[0]:g}, {form}", int(gain.view("<u2")[0]))
    form = "in units of the product" if input else "in fp32"
    if offset is not None and len(offset) > 1:
        add_from_memory(settings, work.offset_stage, f"each channel's own constant is added, {form}")
    elif offset is not None:
        _add_constant(settings, work.offset_stage, f"{offset[0]:g} is added, {form}", int(offset.view("<u4")[0]))
    if work.gain is None and not input:
        settings.set("DPU_EW_CFG", "cleared in every addition, even with the stage bypassed", EW_OP_CVT_BYPASS=0)
    if work.relu:
        _clamp(settings, work.offset_stage, 0, math.inf, None)
    if input:
        _rescale(settings, Unit(input.stored.scale * step, "input scale * the constant's step"), work.output)


def on_two_maps(
    settings: Settings, operator: str, input: FeatureMap, operand: FeatureMap, output: FeatureMap, relu: bool
) -> None:
    why = f"the op is {operator}"
    settings.set("DPU_EW_CFG", "a ReLU follows in the same stage, if the op has one", EW_RELU_BYPASS=not relu)
    if operator == "Mul":
        settings.set("DPU_EW_CFG", why, EW_OP_TYPE=1)
    elif operator == "Max":
        settings.set("DPU_EW_CFG", why, EW_ALU_ALGO="MAX")
    elif operator == "Div":
        settings.set("DPU_EW_CFG", why, EW_ALU_ALGO="DIVIDE")
        dpu.stay_in_halves(settings, "the divider works in fp16")
    else:
        subtracts = operator == "Sub" and not input.quantisation
        why += "; in int8 a subtraction adds with a negative scale" if input.quantisation else ""
        settings.set("DPU_EW_CFG", why, EW_OP_CVT_BYPASS=0, EW_ALU_ALGO="SUBTRACT" if subtracts else "ADD")
    if input.quantisation is None or operand.quantisation is None:
        return
    unit, other = centre_input(settings, input.quantisation), operand.quantisation.stored
    if operator == "Mul":
        _centre_operand(settings, other)
        _rescale(settings, Unit(unit.size * other.scale, "product of the inputs' scales"), output)
        return
    common = Unit(max(unit.size, other.scale), "the larger input scale").shifted(MULTIPLIER_SHIFT)
    scale, shift = fixed_point(unit.size / common.size)
    why = f"this input's scale / ({common.formula}) = {unit.size:.7g} / {common.size:.7g} = {scale} / 2^{shift}"
    _multiply(settings, "BS", why, scale)
    _shift(settings, "BS", why, shift, shift)
    _convert_operand(settings, other, other.scale / common.size * (-1 if operator == "Sub" else 1))
    _rescale(settings, common, output)
