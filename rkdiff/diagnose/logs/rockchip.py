"""Messages of Rockchip's compiler and runtime."""

from __future__ import annotations

from rkdiff.decode.overflows import Overflow
from rkdiff.diagnose.logs.causes import LogCause
from rkdiff.diagnose.logs.rules import NUMBER, VERSION, LogContext, MessageRule, says
from rkdiff.diagnose.versions import REPLACE_RUNTIME, UPDATE_DRIVER, runtime_misfit

FALLBACK = r"\b(?P<type>\w{1,64}) will fallback to CPU,? (?:because,? )?(?P<reason>.{1,300}?)!? ?$"
VERSIONS = {
    "runtime": rf"(?:librknnm?rt|sdk) version: ({VERSION})",
    "driver": rf"(?:(?:RKNN Driver Information[:,]|driver) version:|RKNPU driver: v|Initialized rknpu) ?({VERSION})",
    "model format": r"RKNN Model Information[:,] version: (\d{1,4})",
    "model toolkit": rf"RKNN Model Information.{{1,40}}toolkit version: ({VERSION})",
    "model target": r"target platform: (\w{1,16})",
    "toolkit": rf"rknn-toolkit2 version: ({VERSION})",
    "rknn-toolkit-lite2": rf"rknn-toolkit-lite2 version: ({VERSION})",
}
CONSEQUENCES = (
    r"E RKNN: (?:\S+ )?\d+, \d+ ?$|load model failed|failed to open rknn device|Import rknn model failed"
    r"|rknn fallback cpu failed|failed to allocate handle|load model file error"
)
"""Error lines that only accompany one of the messages below."""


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
        "field-overflow", "error", f"{overflow.message}.", tuple(advice), overflow.count, line, name, facts=facts
    )


def _invalid_format(groups: dict[str, str], context: LogContext) -> LogCause:
    model_format, runtime = int(groups["format"]), context.versions.get("runtime", "")
    misfit = runtime_misfit(runtime, model_format, "")
    facts = {"format": model_format, "runtime": runtime or None}
    if misfit and runtime:
        return LogCause("model-format", "error", misfit.problem, (misfit.fix, _WHICH_COPY), facts=facts)
    message = f"{f'Runtime {runtime}' if runtime else 'The runtime'} does not know model format {model_format}."
    return LogCause("model-format", "error", message, (REPLACE_RUNTIME, _WHICH_COPY), facts=facts)


_WHICH_COPY = "`rkdiff doctor MODEL` on the board shows which copy of the library is loaded."
_DOCTOR = "`rkdiff doctor` on the board shows the driver, its device node and who may open it."

RULES = (
    MessageRule(r"(?:Invalid RKNN model version|incompatible model version:) (?P<format>\d{1,6})", _invalid_format),
    says(
        rf"RKNN Model version: (?P<toolkit>{VERSION}) not match with rknn runtime version: (?P<runtime>{VERSION})",
        "toolkit-mismatch", "warning",
        "The model is from toolkit {toolkit} and the runtime is {runtime}. It may lack ops, or compute them otherwise.",
        REPLACE_RUNTIME, "Or build the model with toolkit {runtime}.",
    ),
    says(
        rf"Mismatch driver version, \S{{1,64}} requires driver version >= (?P<needed>{VERSION}), "
        rf"but you have driver version: (?P<driver>{VERSION})",
        "old-driver", "error", "Kernel driver {driver} is too old for this runtime, which needs {needed}.",
        UPDATE_DRIVER,
    ),
    says(
        rf"(?:recommend to upgrade the driver to the new version: >=|driver version is too low, please upgrade to) "
        rf"(?P<needed>{VERSION})",
        "old-driver", "warning", "The runtime wants kernel driver {needed} or later.", UPDATE_DRIVER,
    ),
    says(
        r"This rknn model is for (?P<target>[\w/]{1,32}), but current platform is (?P<chip>[\w/]{1,32})",
        "wrong-chip", "error", "The model was built for the {target}, and this board is an {chip}.",
        "Build it again with the board's chip as target_platform.",
    ),
    says(
        r"invalid RKNN_MAGIC", "not-a-model", "error", "What was given to rknn_init is not a .rknn model.",
        "No version is at fault. `rkdiff inspect FILE` says what the file is; if it is whole, check the pointer and "
        "size that the program passes.",
    ),
    says(
        r"failed to open rknpu module", "no-device", "error", "The runtime found no rknpu device that it could open.",
        "The kernel has no rknpu driver (mainline has rocket instead, which librknnrt cannot use), the device tree "
        "disables the NPU, the user lacks permission, or a container was not given the node.", _DOCTOR,
    ),
    says(
        rf"failed to malloc npu memory!?, size: (?P<bytes>{NUMBER})", "no-memory", "error",
        "The driver could not allocate {bytes} bytes for the NPU.",
        "Without its IOMMU the NPU needs contiguous memory: look for `non-iommu mode` in dmesg. With it, one address "
        "space holds 4 GiB at most.",
    ),
    says(
        r"[Uu]nsupport (?:CPU op:|cpu) (?P<type>\w{1,64})", "missing-cpu-op", "error",
        "{type} was left to the CPU, and this runtime has no CPU code for it.", REPLACE_RUNTIME,
        "Or change the model so that it does without {type}, or register a custom op.",
    ),
    says(
        FALLBACK, "cpu-fallback", "warning", "{type} runs on the CPU: {reason}.",
        "`rkdiff inspect MODEL` shows the op and the crossings that it costs. Another toolkit may place it otherwise: "
        "`rkdiff inspect vendor@2.3.0:MODEL.onnx vendor@2.3.2:MODEL.onnx`.",
    ),
    says(
        r"Failed to config layer: '(?P<op>[^'\n]{0,200})' using (?P<cores>\d)Core fallback to single core",
        "single-core", "note", "{op} could not be split over {cores} cores and runs on one.",
    ),
)  # fmt: skip
