"""Recognises what a failed download leaves behind: an empty file, a Git LFS pointer or a web page."""

import re

from rkdiff.errors import RkdiffError

_FAILED_DOWNLOADS = {
    rb"\Z": "the file is empty",
    rb"version https://git-lfs": "this is a Git LFS pointer, not the file itself; fetch that with: git lfs pull",
    rb"(?is)(<!--.*?-->\s*)?<(!doctype html|html|head|body)\b": (
        "this is a saved web page, not the file itself; download the raw file"
    ),
    rb"(?s)(<\?xml[^>]*>\s*)?<Error>|\d{3}:? (Not Found|Forbidden|Unauthorized)|Not Found\Z|Entry not found"
    rb'|\{\s*"(error|message)"\s*:': "this is a server's saved error page, not the file itself; download it again",
}


def reject_failed_download(content: bytes) -> None:
    start = content[:2048].removeprefix(b"\xef\xbb\xbf")
    start = start.strip() if len(content) <= 2048 else start.lstrip() or b"?"
    for pattern, message in _FAILED_DOWNLOADS.items():
        if re.match(pattern, start):
            raise RkdiffError(message)
