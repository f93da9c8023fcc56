"""Fuzzing harnesses. Each module has `seeds()`, `mutate(content, random)` and `check(content, runner)`."""

HARNESSES = (
    "rknn", "traces", "dumps", "logs", "messages", "schema", "shapes", "settings", "arrays", "models", "chips", "npu",
)  # fmt: skip
