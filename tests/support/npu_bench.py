from tests.support.npu_tasks import COPY, copy, words  # noqa: F401
