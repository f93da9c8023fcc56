"""Logs in the form of public reports, with made-up names. Each has its exit status and words of its answer."""

# ruff: noqa: E501

_MINI = "op, op name: Op:a in current, please try updating to the latest version\nE RKNN: rknn fallback cpu failed"
_FRAME = 'File "rknn/api/rknn_base.py", line 1, in rknn.api.rknn_base.RKNNBase.load_onnx'
_NO_FILES = (
    "E RKNN: [10:00:02.000] failed to convert handle(1020) to fd, ret: -1, errno: 24, errstr: Too many open files\n"
    "E RKNN: [10:00:02.000] failed to malloc npu memory, size: 64, flags: 0xa\n"
)
REPORTS = {
    "onnx-mapping": (1, ["onnx 1.18 or older"], f"""E rknn-toolkit2 version: 2.3.2
Traceback (most recent call last):
  {_FRAME}
AttributeError: module 'onnx' has no attribute 'mapping'"""),
    "input-size": (
        1, ["four times too small", "float32"],
        "E RKNN: rknn_inputs_set, param input size(150528) < model input size(602112)",
    ),
    "rkllm-matmul": (1, ["driver 0.9.8 is needed"], "E rkllm: matmul(w8a8) run failed\n" * 3),
    "rkllm-second-model": (1, ["IOMMU domain", "base_domain_id"], """rkllm init success
E RKNN: [01:00:00.000] failed to allocate handle, ret: -1, errno: 14, errstr: Bad address
E RKNN: [01:00:00.000] failed to malloc npu memory, size: 1400000000, flags: 0x2
E RKNN: [01:00:00.000] Import rknn model failed!
E RKNN: [01:00:00.000] rknn_init, load model failed!
rknn_init fail! ret=-6"""),
    "rkllm-too-many-files": (1, ["file descriptors, not of memory"], f"""rkllm init start
Warning: Your rknpu driver version is too low, please upgrade to 0.9.6.
E RKNN: [10:00:00.000] failed to allocate handle, ret: -1, errno: 12, errstr: Cannot allocate memory

can not create weight memory for domain1
{_NO_FILES * 2}"""),
    "rv1106-latest-runtime": (
        1, ["ArgMax", "mini runtime", "does not help"],
        f"I RKNN: RKNN Runtime Information, librknnmrt version: 2.3.2\nE RKNN: unsupport cpu ArgMax {_MINI}",
    ),
    "rv1106-load": (
        1, ["Transpose", "mini runtime", "does not help"],
        f"E RKNN: unsupport cpu Transpose {_MINI}\nrknn_init fail! ret=-1",
    ),
    "rk3568-timeout": (1, ["made for another chip"], """\
RKNPU: job: 0000000012345678, iommu domain id: 0, wait_count: 1, continue wait: 0, commit elapse time: 6000001us
RKNPU: failed to wait job, task counter: 0, flags: 0x5, ret = 0, elapsed time: 6000002us
RKNPU: job timeout, flags: 0x0:
RKNPU: \tcore 0 irq status: 0x0, raw status: 0x0, require mask: 0x300, task counter: 0x0"""),
    "rocket-iommu": (1, ["later jobs fail too"], """[  100.000000] rocket 27700000.npu: NPU job timed out
[  100.100000] rk_iommu 27702000.iommu: Error during raw reset. MMU_DTE_ADDR is not functioning"""),
    "server-connect": (1, ["rknn_server on the board is not reachable"], """\
E RKNNAPI: rknn_init,  server connect fail!  ret = -9(ERROR_PIPE)!
E init_runtime: Catch exception when init runtime!
E init_runtime: Exception: RKNN init failed. error code: RKNN_ERR_DEVICE_UNAVAILABLE"""),
    "hw-version": (1, ["container that lacks the device"], """\
E RKNN: This shared library is not supported on the current platform, hw_version = -1
E RKNN: rknn_matmul_create, driver version is unknown!"""),
    "opset": (1, ["opset 17 is too new"], f"""E load_onnx: Unsupport onnx opset 17, need <= 12!
E load_onnx: Catch exception when loading onnx model: a.onnx!
E load_onnx: Traceback (most recent call last):
E load_onnx:   {_FRAME}
E load_onnx: ValueError: Unsupport onnx opset 17, need <= 12!"""),
    "argb": (1, ["Softmax", "toolkit 1.6"], "E RKNN: failed to config argb mode layer!\nAborted (core dumped)"),
    "outlier": (0, ["stem.weight will quantise badly"], """\
W build: found outlier value, this may affect quantization accuracy
                        const name               abs_mean    abs_std     outlier value
                        stem.weight              1.50        1.25        -30.125"""),
    "fp16-range": (1, ["squares", "past fp16"], "W inference: The range [2.5, inf] of 'squares' is out of the float16!"),
    "avgpool": (0, ["count_include_pad=0"], "W RKNN: [17:00:00.000] AveragePool count_include_pad=0, fallback to cpu"),
    "vela-warnings": (0, ["BATCH_MATMUL 'a' on the CPU: a CPU only op", "TRANSPOSE 'b'", "permutation is: [0 2 3 1]"], """\
Warning: No system configuration specified. Using a default of Ethos_U55_High_End_Embedded.
Info: BATCH_MATMUL 'a' is a CPU only op
Warning: TRANSPOSE 'b' is not supported on the NPU. Placing on CPU instead
 - The following shape/permutations are supported for transpose:
        When ifm rank is 2: WxC -> CxW
   Op has ifm_shape: [1, 50, 4, 16] and permutation is: [0 2 3 1]"""),
    "executorch": (1, ["Vela refused", "partitioner"], "RuntimeError: Non-passthrough operation could not run on NPU."),
    "executorch-kernel": (
        1, ["aten::exp.out was not delegated", "no CPU kernel"],
        "E [executorch:operator_registry.cpp:1 get_op_function_from_registry()] kernel 'aten::exp.out' not found.",
    ),
    "vx-map-axis": (1, ["crashed in TIM-VX's layout inference"], """INFO: Vx delegate: error_during_invoke set to 0.
E [ops/op_layout_inference.cc:MapAxis:177]Map axis failed.
app: ops/op_layout_inference.cc:178: uint32_t MapAxis(uint32_t): Assertion `false' failed."""),
    "retyped-submit": (
        1, ["Task 14 stalled"],
        "E RKNN: failed to submit! Op id:3 , op name: conv:a, flags: 0x5, task start:0,task number:21,run task number:21 , run task counter: 14 int status: 0",
    ),
    "submit-cut-short": (1, ["did not finish"], "E RKNN: [08:00:00.000] failed to submit!"),
    "traceback-in-an-exception": (1, [".npy arrays"], f"""ValueError: Traceback (most recent call last):
{_FRAME}
File "rknn/api/rknn_log.py", line 9, in rknn.api.rknn_log.RKNNLog.e
ValueError: The height_width of r_shape [] is invalid!"""),
    "source-that-looks-like-an-exception": (1, ["did not find net.onnx"], """Traceback (most recent call last):
  File "a.py", line 1, in <module>
    try: load()
ValueError: Model file net.onnx not exists!"""),
    "backticks": (1, ["first generation"], "`E config: Invalid target_platform 'rv1126'!`\n`E rknn-toolkit2 version: 2.3.2`\n`E []`"),
    "setting-that-is-gone": (
        1, ["does not take reorder_channel"],
        "E config: Valid input is ['mean_values', 'std_values'].\n\n 'reorder_channel' is not support!",
    ),
    "system-out-of-files": (1, ["out of open files"], _NO_FILES.replace("24", "23").replace("files", "files in system")),
    "micro-hybrid": (1, ["representative_dataset"], """conv.cc Hybrid models are not supported on TFLite Micro.
Node CONV_2D (number 1) failed to invoke with status 1
interpreter->Invoke() failed"""),
    "flex": (1, ["Flex ops"], """ERROR : Regular TensorFlow ops are not supported by this interpreter.
ERROR : Node number 0 (FlexPad) failed to prepare."""),
    "pte-identifier": (1, ["not a whole .pte"], """E executorch:program.cpp:1] Program identifier 'ABCD' != expected 'ET12'
I executorch:main.cpp:2] Program loading failed @ 0x20000000: 0x23
F executorch:result.h:3] In function CheckOk(), assert failed: hasValue_"""),
    "executorch-status": (1, ["0x20", "backend that is not linked"], "Loading of method forward failed with status 0x20"),
    "vela-traceback": (1, ["Vela failed", "AssertionError"], """Traceback (most recent call last):
  File "/venv/ethosu/vela/scheduler.py", line 1, in build
    assert rows > 0
AssertionError"""),
    "linker": (1, ["another processor"], """ld: a.a: member a.a(b.o) in archive is not an object
collect2: error: ld returned 1 exit status
make[1]: *** [Makefile:1: runner] Error 2"""),
}  # fmt: skip

OWN_MESSAGES = """ignore = ['heartbeat']

[[message]]
kind = "camera"
severity = "error"
patterns = ['camera <camera:number> failed']
cause = "Camera {camera} is unplugged."
remedy = ["Plug it in."]

[[message]]
kind = "fan"
severity = "error"
patterns = ['NPU job timed out']
cause = "Our fan stopped."
"""
