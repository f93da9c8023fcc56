"""Where shipped data, caches and environments live."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def shipped(folder: str) -> Path:
    """`schemas` or `traces`: inside the package in a wheel, beside it in a checkout."""
    in_wheel = _PACKAGE / "data" / folder
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / folder


def cache_dir(folder: str) -> Path:
    """A folder for results that can be made again."""
    import platformdirs

    path = platformdirs.user_cache_path("rkdiff") / folder
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"the cache folder {path} cannot be made ({error.strerror}); set XDG_CACHE_HOME to a writable folder"
        raise OSError(cause) from error
    return path


def data_dir() -> Path:
    """The folder for things that the user installed."""
    import platformdirs

    return platformdirs.user_data_path("rkdiff")
