"""Other people's self-checking tests: how to find and start them, and why some cannot pass."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class SuiteTest:
    name: str
    command: tuple[str, ...]
    folder: Path
    driver: str
    environment: Mapping[str, str] = field(default_factory=dict)
    skip_status: int | None = None
    prints_verdict: bool = False
    """The program may exit with 0 after a failed check, so its output must say PASS and never FAIL."""


@dataclass(frozen=True)
class Suite:
    repository: str
    path_is: str
    find_tests: Callable[[Path, str], Iterator[SuiteTest]]
    """Takes the user's path, and the Python for suites that are written in it."""
    exceptions: Mapping[str, str] = field(default_factory=dict)
    """For each pattern of names, why those tests do not pass. The tests are run all the same."""
    options: tuple[str, ...] = ()
    """For `rkdiff virtual`."""


def ctest_tests(build: Path, keep: Callable[[str], bool] = lambda name: True) -> Iterator[SuiteTest]:
    listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=build)
    for test in json.loads(listing)["tests"]:
        if keep(test["name"]):
            properties = {each["name"]: each["value"] for each in test.get("properties", ())}
            environment = dict(setting.split("=", 1) for setting in properties.get("ENVIRONMENT", ()))
            # CTest lists no command for a test that was not built.
            command = tuple(test.get("command", [str(build / test["name"])]))
            yield SuiteTest(test["name"], command, build, "rocket", environment, properties.get("SKIP_RETURN_CODE"))


def _mtx512(build: Path, _: str) -> Iterator[SuiteTest]:
    for test in json.loads((build / "meson-info" / "intro-tests.json").read_text()):
        yield SuiteTest(test["name"], tuple(test["cmd"]), build, "rknpu")


def _widgetii(folder: Path, _: str) -> Iterator[SuiteTest]:
    files = ("fc_model_int8.tflite", "fc_cpu_golden.bin", "fc_test_input.bin")
    command = (str(folder / "test_fc"), *(str(folder / "tests" / "models" / name) for name in files))
    yield SuiteTest("test_fc", command, folder, "rknpu", prints_verdict=True)


_ALLBILLY_FOLDERS = ("examples", "examples/kernel_6_18", "experimental", "experimental/kernel_6_18", "test")
_ALLBILLY_LIBRARIES = {"__init__", "dump", "ops_rockchip", "rknpu_common", "rocket_runtime", "rockchip"}
_ALLBILLY_TINYGRAD_TESTS = {"test_ops", "test_rockchip"}
_ALLBILLY_VARIANTS = {"examples/gemm.py": ("", "--out fp16")}


def _allbilly(root: Path, python: str) -> Iterator[SuiteTest]:
    for path in sorted(path for folder in _ALLBILLY_FOLDERS for path in (root / folder).glob("*.py")):
        if path.stem in _ALLBILLY_LIBRARIES | _ALLBILLY_TINYGRAD_TESTS:
            continue
        script, source = path.relative_to(root).as_posix(), path.read_text()
        driver = "rocket" if "kernel_6_18" in script or "/dev/accel" in source else "rknpu"
        if re.search(r"^def test_", source, re.MULTILINE) and "__main__" not in source:
            yield SuiteTest(script, (python, "-m", "pytest", "-q", script), root, driver)
            continue
        # Two scripts take one shape at a time, and list those that they support.
        shapes = re.findall(r'(?:"|\\n)supported(?: |", ")(\w*b\d\w+)', source) if "LIST_SHAPES" in source else []
        usual = ["--submit" if 'add_argument("--submit"' in source else ""]
        for arguments in shapes or _ALLBILLY_VARIANTS.get(script, usual):
            command = (python, script, *arguments.split())
            yield SuiteTest(" ".join(command[1:]), command, root, driver, prints_verdict=True)


def _tinygrad(root: Path, python: str) -> Iterator[SuiteTest]:
    script = "test/test_rockchip.py"
    environment = {
        "DEV": "ROCKCHIP",
        "DEFAULT_FLOAT": "HALF",
        "FORWARD_ONLY": "1",
        "NOOPT": "1",
        "CACHELEVEL": "0",
        "PYTHONPATH": ".",
    }
    for name in re.findall(r"^  def (test_\w+)", (root / script).read_text(), re.MULTILINE):
        yield SuiteTest(name, (python, script, f"TestOps.{name}"), root, "rknpu", environment)


_ALLBILLY_EXCEPTIONS = {
    **{
        f"test/test_{op}.py": "Broken in the repository: `elementwise.submit` no longer exists"
        for op in ("add", "div", "maximum", "mul", "neg", "sub")
    },
    "test/test_pool.py": "Broken in the repository: it imports a module that has moved",
    "experimental/multicore_gemm.py": "Broken in the repository: it unpacks four values from three",
    "examples/kernel_6_18/conv_draft.py": "Broken in the repository: a draft whose tasks have no start word",
    "examples/conv_gemm.py": "Too slow: it prints its matrices for over ten minutes. Its checks pass until then",
    "experimental/pool_multicore.py": "Unsettled: for three cores it fills `subcore_task[0]` to `[2]`, while the "
    "driver's source reads `[2]` to `[4]`, and the repository's multicore.md reports a panic",
}

_ROCKET_EXCEPTIONS = {
    "fc_data_bank_sweep_rocket": "Faulty on purpose: it tries the values of `FC_DATA_BANK` that break the result",
    "uapi_submit_errpath_rocket": "Faulty on purpose: it submits jobs that the driver must refuse",
    "uapi_bo_lifetime_rocket": "It submits an RK3576 stream to any chip, and checks only the kernel's log",
    "resize_rocket": "Broken in the repository: it reads an unset size, unless built with "
    "`-ftrivial-auto-var-init=zero`",
}

SUITES = {
    "mtx512": Suite("mtx512/rk3588-npu", "Meson's build folder", _mtx512),
    "rocket-userspace": Suite(
        "gregordinary/rocket-userspace, RK3588",
        "CMake's build folder",
        lambda build, _: ctest_tests(build, lambda name: "rk3576" not in name),
        _ROCKET_EXCEPTIONS,
    ),
    "rocket-userspace-rk3576": Suite(
        "gregordinary/rocket-userspace, RK3576",
        "CMake's build folder",
        lambda build, _: ctest_tests(build, lambda name: "rk3576" in name),
        options=("--chip", "rk3576"),
    ),
    "tflite-rocket": Suite("gregordinary/tflite-rocket", "CMake's build folder", lambda build, _: ctest_tests(build)),
    "allbilly": Suite("allbilly/rk3588", "the checkout", _allbilly, _ALLBILLY_EXCEPTIONS),
    "widgetii": Suite("widgetii/orangepi5plus-npu", "the built librocketnpu folder", _widgetii),
    "tinygrad": Suite("allbilly/tinygrad", "the checkout", _tinygrad),
}
