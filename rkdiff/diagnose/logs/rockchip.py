"""Messages of Rockchip's compiler and runtime, where the answer needs code."""

from __future__ import annotations

from rkdiff.decode.overflows import Overflow
from rkdiff.diagnose.logs.causes import LogCause
from rkdiff.diagnose.logs.rules import NUMBER, VERSION, LogContext, MessageRule
from rkdiff.diagnose.versions import REPLACE_RUNTIME, runtime_misfit

VERSIONS = {
    "runtime": rf"(?:(?:librknnm?rt|sdk) version|DRV: rknnrt): ({VERSION})",
    "driver": rf"(?:(?:RKNN Driver Information[:,]|driver) version:|RKNPU driver: v|Initialized rknpu) ?({VERSION})",
    "model format": r"RKNN Model Information[:,] version: (\d{1,4})",
    "model toolkit": rf"RKNN Model Information.{{1,40}}toolkit version: ({VERSION})",
    "model target": r"target platform: (\w{1,16})",
    "toolkit": rf"rknn-toolkit2 version: ({VERSION})",
    "RKLLM runtime": rf"rkllm-runtime version: ({VERSION})",
    "RKLLM toolkit": rf"rkllm-toolkit version: ({VERSION})",
    "rknn-toolkit-lite2": rf"rknn-toolkit-lite2 version: ({VERSION})",
}


def overflow_cause(overflow: Overflow, line: int) -> LogCause:
    advice = [
        "The build reports success all the same, and the vendor's simulator, which runs the graph, does not see it.",
        "Reshape or split the op so that the value fits. `rkdiff layers MODEL.onnx` names the op, and shows "
        "whether the result is wrong: the message may also come from a schedule that is not used.",
    ]
    if overflow.field is None:
        advice.insert(0, f"No field is established at that place for the NPU {overflow.target!r}.")
    facts = {"wanted": overflow.wanted, "limit": overflow.most, "kept": overflow.kept, "stored": overflow.values}
    name = overflow.field.full_name if overflow.field else None
    return LogCause(
        "field-overflow",
        "error",
        f"{overflow.message}.",
        tuple(advice),
        overflow.count,
        line,
        name,
        facts=facts,
        sources=("Reproduced with toolkits 2.3.0 and 2.3.2",),
    )


def _invalid_format(groups: dict[str, str], context: LogContext) -> LogCause:
    model_format, runtime = int(groups["format"]), context.versions.get("runtime", "")
    misfit = runtime_misfit(runtime, model_format, "")
    facts = {"format": model_format, "runtime": runtime or None}
    sources = "airockchip/rknn-toolkit2#281", "ultralytics/ultralytics#18928"
    if misfit and runtime:
        return LogCause(
            "model-format",
            "error",
            misfit.problem,
            (misfit.fix, _WHICH_COPY),
            facts=facts,
            confirmed=True,
            sources=sources,
        )
    message = f"{f'Runtime {runtime}' if runtime else 'The runtime'} does not know model format {model_format}."
    return LogCause(
        "model-format", "error", message, (REPLACE_RUNTIME, _WHICH_COPY), facts=facts, confirmed=True, sources=sources
    )


def _input_size(groups: dict[str, str], _: LogContext) -> LogCause:
    given, needed = int(groups["given"]), int(groups["needed"])
    facts = {"given": given, "needed": needed}
    times = {2 * given: "two times", 4 * given: "four times"}.get(needed)
    if times:
        kind = "float32" if times == "four times" else "a wider type"
        message = f"The input's {given:,} bytes are {times} too small for the {needed:,} that its type implies: "
        message += f"rknn_input.type says {kind}, and the data is narrower."
        advice = "Set rknn_input.type to the data's type, such as RKNN_TENSOR_UINT8. Left at 0, it means float32."
        sources = "rockchip-linux/rknpu2#9", "airockchip/rknn-toolkit2#357"
        return LogCause("input-size", "error", message, (advice,), facts=facts, confirmed=True, sources=sources)
    message = f"The input has {given:,} bytes, and the model needs {needed:,} in the type that rknn_input.type gives."
    advice = "The model was built for another input size than the program's. `rkdiff inspect MODEL` shows its shapes."
    return LogCause("input-size", "error", message, (advice,), facts=facts, sources=("airockchip/rknn_model_zoo#298",))


def _returned_code(groups: dict[str, str], _: LogContext) -> LogCause:
    message = f"{groups['call']} returned -{groups['code']} ({_RETURN_CODES[int(groups['code']) - 1]})."
    advice = "The runtime prints the reason before this line. Set RKNN_LOG_LEVEL=4 for more, and look in dmesg."
    return LogCause("call-failed", "error", message, (advice,), facts=groups, sources=("rknn_api.h",))


_WHICH_COPY = "`rkdiff doctor MODEL` on the board shows which copy of the library is loaded."
_RETURN_CODES = (
    "a general failure", "a timeout", "the device is unavailable", "out of memory", "an invalid parameter",
    "an invalid model", "an invalid context", "an invalid input", "an invalid output",
    "the runtime does not match the driver", "a precompiled model that does not suit the driver",
    "an optimisation level that does not suit the driver", "a model for another chip",
)  # fmt: skip

RULES = (
    MessageRule(r"(?:Invalid RKNN model version|incompatible model version:) (?P<format>\d{1,6})", _invalid_format),
    MessageRule(rf"param input size\((?P<given>{NUMBER})\) < model input size\((?P<needed>{NUMBER})\)", _input_size),
    MessageRule(
        r"(?P<call>rknn_\w{1,30}) (?:fail|error)(?:ed)?!? ret ?= ?-(?P<code>1[0-3]|[1-9])\b",
        _returned_code,
        follows=True,
    ),
)
