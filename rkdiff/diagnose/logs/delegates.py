"""Messages of ExecuTorch, and of LiteRT and its NPU delegates, where the answer needs code."""

from __future__ import annotations

from rkdiff.capture.tflite_names import operator_name
from rkdiff.diagnose.logs.causes import LogCause
from rkdiff.diagnose.logs.rules import NUMBER, VERSION, LogContext, MessageRule
from rkdiff.diagnose.versions import NEUTRON_SDK, VIVANTE_RELEASE

VERSIONS = {"Teflon driver": r"Teflon delegate: loaded (\w{1,32}) driver"}
_NEUTRON_BUILD = rf"{VERSION}(?:[-+]0[xX][0-9a-fA-F]{{1,16}})?"
_VIVANTE_BUILD = rf"{VERSION}(?:(?:\.p?| build )\d{{1,9}}){{0,2}}"
_COMPILED_OPS = {"NeutronGraph": "libneutron_delegate.so", "ethos-u": "libethosu_delegate.so"}


def _delegation(groups: dict[str, str], _: LogContext) -> LogCause:
    facts = {name: int(groups[name]) for name in ("delegated", "nodes", "partitions")}
    delegate = groups["delegate"]
    if facts["delegated"] == 0:
        advice = (
            "Neutron and Ethos-U run only what their converter (neutron-converter, Vela) compiled, from int8 models. "
            "`rkdiff inspect MODEL.tflite` shows whether this file is such a one."
        )
        message = f"{delegate} took none of the {facts['nodes']} nodes, so the model runs on the CPU."
        return LogCause("nothing-delegated", "warning", message, (advice,), facts=facts)
    message = "Delegation worked: {} took {delegated} of {nodes} nodes, in {partitions} partitions."
    return LogCause("delegation", "note", message.format(delegate, **facts), facts=facts)


def _unresolved(groups: dict[str, str], _: LogContext) -> LogCause:
    op = groups["op"]
    if op in _COMPILED_OPS:
        message = f"The model is compiled for an NPU ({op}), and no delegate took that part."
        advice = f"Load {_COMPILED_OPS[op]} as an external delegate, or use the model from before conversion."
    else:
        message, advice = f"The interpreter has no code for the custom op {op}.", "Register it, or export without it."
    return LogCause("unresolved-op", "error", message, (advice,), facts=groups)


def _vx_fallback(groups: dict[str, str], _: LogContext) -> LogCause:
    name = operator_name(int(groups["code"]))
    message = f"The VX delegate does not support {name}, which runs on the CPU."
    return LogCause(
        "cpu-fallback",
        "warning",
        message,
        facts={"type": name},
        sources=("nxp-imx/tflite-vx-delegate-imx delegate_main.cc",),
    )


def _microcode(groups: dict[str, str], _: LogContext) -> LogCause:
    facts = {name: version for name, version in groups.items() if version}
    message = "The model was converted for another version of Neutron's driver and firmware."
    if facts:
        message = "The model was converted with {converter}, and Neutron's driver is {driver}.".format(**facts)
    advice = NEUTRON_SDK, "`rkdiff doctor MODEL.tflite` shows the versions of both sides."
    return LogCause("neutron-microcode", "error", message, advice, facts=facts)


def _vivante_mismatch(groups: dict[str, str], _: LogContext) -> LogCause:
    message = "Vivante's libraries are {library} and its kernel driver is {driver}."
    if groups["library"] == groups["driver"]:  # Some builds of libGAL.so print their own version on both lines.
        message = "Vivante's libraries are {library} and refuse the kernel driver, whose version dmesg shows."
    return LogCause("vivante-mismatch", "error", message.format(**groups), (VIVANTE_RELEASE,), facts=groups)


def _executorch_status(groups: dict[str, str], _: LogContext) -> LogCause:
    meaning = _EXECUTORCH_ERRORS.get(int(groups["code"], 16), "a code that rkdiff does not know")
    message = f"ExecuTorch reports error 0x{groups['code']}: {meaning}."
    advice = "The reason is printed before this line, in a runner that is built with EXECUTORCH_ENABLE_LOGGING."
    return LogCause(
        "call-failed", "error", message, (advice,), facts=groups, sources=("pytorch/executorch runtime/core/error.h",)
    )


_EXECUTORCH_ERRORS = {
    0x01: "an internal error", 0x02: "a call in the wrong state", 0x10: "something is not supported",
    0x11: "something is not implemented", 0x12: "an invalid argument, such as a tensor of the wrong shape",
    0x13: "a value of the wrong type", 0x14: "the runner lacks a kernel", 0x15: "too many kernels are registered",
    0x16: "a kernel is registered twice", 0x20: "something was not found, usually a backend that is not linked",
    0x21: "a memory pool is too small", 0x22: "a file could not be read", 0x23: "the .pte is not valid",
    0x24: "the external data are not valid", 0x25: "a resource has run out",
    0x30: "the delegate's part was compiled for another version", 0x31: "the delegate is out of memory",
    0x32: "the delegate's handle is not valid",
}  # fmt: skip

RULES = (
    MessageRule(
        r"(?:of method \S{1,80} failed with status|Program loading failed @ \S{1,24}:|Init failed for backend \w{1,64}:"
        r"|(?:KernelCall|CALL_DELEGATE execute) failed at instruction .{1,200}:) 0x(?P<code>[0-9a-f]{1,2})\b",
        _executorch_status,
        follows=True,
    ),
    MessageRule(
        rf"\b(?P<delegate>\w{{1,40}}) delegate: (?P<delegated>{NUMBER}) nodes delegated out of (?P<nodes>{NUMBER}) "
        rf"nodes with (?P<partitions>{NUMBER}) partitions",
        _delegation,
    ),
    MessageRule(r"Encountered unresolved custom op: (?P<op>[\w-]{1,80})", _unresolved),
    MessageRule(
        rf"Microcode version mismatch(?:! Neutron Driver is (?P<driver>{_NEUTRON_BUILD}) "
        rf"but model\sconverted with (?P<converter>{_NEUTRON_BUILD}))?",
        _microcode,
    ),
    MessageRule(r"Fallback unsupported op (?P<code>\d{1,6}) to TfLite", _vx_fallback),
    MessageRule(
        rf"HAL [Uu]ser [Vv]ersion:? (?P<library>{_VIVANTE_BUILD}).{{0,40}}\n+"
        rf".{{0,80}}HAL [Kk]ernel [Vv]ersion:? (?P<driver>{_VIVANTE_BUILD})",
        _vivante_mismatch,
    ),
)
