"""One call from a program, with the access to that program which a kernel has. preload/calls.c is the other end."""

from __future__ import annotations

import errno
import os
import socket
import struct
from enum import IntEnum

_MESSAGE = struct.Struct("<qQQ")
_CHUNK_BYTES = 32 * 1024
"""Below the size of a socket's buffer, which limits one message."""
_ADDRESS_END = 1 << 64


class MessageKind(IntEnum):
    IOCTL = 0
    MMAP = 1
    READ = 2
    WRITE = 3
    GIVE_FD = 4
    TAKE_FD = 5
    DONE = 6
    SYNC_DMA_BUF = 7


class Refusal(Exception):
    """A call fails with an error number."""

    def __init__(self, number: int, reason: str = "") -> None:
        super().__init__(reason or os.strerror(number))
        self.number = number
        self.reason = reason
        """What is wrong with the call. Empty for the refusals that programs meet when they probe a device."""


class Caller:
    """`first` and `second` are the request number and argument address of an ioctl, or an mmap's offset and length."""

    def __init__(self, message: bytes, channel: int) -> None:
        self.channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET, fileno=channel)
        self.channel.setblocking(True)
        self.kind, self.first, self.second = _MESSAGE.unpack_from(message)
        self.argument = message[_MESSAGE.size :]

    @classmethod
    def accept(cls, device: socket.socket) -> Caller | None:
        """The next call on an open device. Raises EOFError after its last close; None is for stray writes."""
        message, fds, _, _ = socket.recv_fds(device, _CHUNK_BYTES, 1)
        if not message:
            raise EOFError
        return cls(message, fds[0]) if fds else None

    def read(self, address: int, size: int) -> bytes:
        chunks = []
        for start in range(0, size, _CHUNK_BYTES):
            self._send(MessageKind.READ, address + start, min(_CHUNK_BYTES, size - start))
            chunks.append(self._answer(f"{size} bytes at {address:#x} cannot be read")[1])
        return b"".join(chunks)

    def write(self, address: int, data: bytes) -> None:
        if data:
            self._send(MessageKind.WRITE, address, len(data))
            self.channel.send(data, socket.MSG_NOSIGNAL)

    def give_fd(self, fd: int, flags: int = os.O_CLOEXEC) -> int:
        """Copy a descriptor into the program. Gives its number there."""
        self._send(MessageKind.GIVE_FD, flags, fd=fd)
        return self._answer("the program has too many open files")[0]

    def take_fd(self, number: int) -> int:
        """A copy of one of the program's descriptors."""
        self._send(MessageKind.TAKE_FD, number)
        fds = self._answer(f"descriptor {number} is not open")[2]
        if not fds:
            raise Refusal(errno.EMFILE, "rkdiff has too many open files")
        return fds[0]

    def finish(self, error: int = 0, fd: int | None = None) -> None:
        self._send(MessageKind.DONE, error, fd=fd)

    def _send(self, kind: MessageKind, first: int, second: int = 0, fd: int | None = None) -> None:
        rights = [] if fd is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", fd))]
        self.channel.sendmsg([_MESSAGE.pack(kind, first % _ADDRESS_END, second)], rights, socket.MSG_NOSIGNAL)

    def _answer(self, reason: str) -> tuple[int, bytes, list[int]]:
        message, fds, _, _ = socket.recv_fds(self.channel, _MESSAGE.size + _CHUNK_BYTES, 1)
        if not message:
            raise ConnectionResetError
        _, error, value = _MESSAGE.unpack_from(message)
        if error:
            raise Refusal(error, reason)
        return value, message[_MESSAGE.size :], fds
