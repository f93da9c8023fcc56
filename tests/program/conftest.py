import pytest

from tests.support import plans


@pytest.fixture(scope="session")
def tools(program):
    program("gdb"), program("cc")


@pytest.fixture(scope="session")
def emulation(program):
    for name in ("qemu-aarch64", "gdb-multiarch", "aarch64-linux-gnu-gcc", "qemu-arm", "arm-linux-gnueabihf-gcc"):
        program(name)


@pytest.fixture(scope="session")
def plan(tmp_path_factory):
    """Two tasks, so that there is a chain link."""
    return plans.write_plan(tmp_path_factory.mktemp("plan") / "plan", "b2_c16_h8_w8_oc16_k3_bias")


@pytest.fixture
def client(tools, plan, tmp_path):
    """The C client's command line. It writes its result to `out`."""
    return lambda driver, *options, machine=None: [
        *map(str, (plans.c_client(machine), driver, plan.path, tmp_path / "out", *options))
    ]
