/*
 * Forwards ioctl and mmap to the server; channel.py is the other end. Each call talks over a socket pair of its own,
 * so threads and processes that share a descriptor cannot take each other's answers.
 */
#include "preload.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#define DMA_BUF_SYNC _IOW('b', 0, uint64_t)

enum kind { IOCTL, MMAP, READ, WRITE, GIVE_FD, TAKE_FD, DONE, SYNC_DMA_BUF };

struct message {
    int64_t kind, first, second;
};

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static int send_message(int channel, struct message message, const void *data, size_t size, int fd)
{
    struct iovec parts[] = {{&message, sizeof message}, {(void *)data, size}};
    union rights rights = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = 2};
    if (fd >= 0) {
        memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
        header.msg_control = &rights;
        header.msg_controllen = sizeof rights;
    }
    return RETRY(sendmsg(channel, &header, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

static int receive_message(int channel, struct message *message, int *fd)
{
    struct iovec part = {message, sizeof *message};
    union rights rights;
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    if (RETRY(recvmsg(channel, &header, MSG_CMSG_CLOEXEC)) != sizeof *message)
        return -1;
    *fd = -1;
    if (header.msg_controllen >= CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(&rights.header), sizeof *fd);
    return 0;
}

/* Does what the server asks until it is done. The socket calls turn a bad pointer into EFAULT, as a driver would. */
static int converse(int channel, struct message *last, int *last_fd)
{
    int faulted = 0;
    while (receive_message(channel, last, last_fd) == 0) {
        struct message answer = {last->kind, 0, 0};
        void *address = (void *)(uintptr_t)last->first;
        int refused = 0;
        switch (last->kind) {
        case READ:
            refused = send_message(channel, answer, address, last->second, -1);
            break;
        case WRITE:
            faulted |= RETRY(recv(channel, address, last->second, 0)) < 0;
            break;
        case GIVE_FD:
            if (!(last->first & O_CLOEXEC))
                fcntl(*last_fd, F_SETFD, 0);
            answer.second = *last_fd;
            refused = *last_fd < 0 ? fail(EMFILE) : send_message(channel, answer, NULL, 0, -1);
            break;
        case TAKE_FD:
            refused = last->first < 0 ? fail(EBADF) : send_message(channel, answer, NULL, 0, last->first);
            break;
        default:
            return last->first ? fail(last->first) : faulted ? fail(EFAULT) : 0;
        }
        if (refused)
            send_message(channel, (struct message){last->kind, errno, 0}, NULL, 0, -1);
    }
    return fail(ENODEV);
}

static int call_server(int device, struct message *message, const void *data, size_t size, int *result_fd)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    int result = send_message(device, *message, data, size, pair[1]);
    int error = errno == EFAULT ? EFAULT : ENODEV;
    close(pair[1]);
    if (result == 0) {
        result = converse(pair[0], message, result_fd);
        error = errno;
    }
    close(pair[0]);
    return result < 0 ? fail(error) : 0;
}

/* The virtual NPU's dma-bufs are memory files. The server has a socket for their syncs only if they matter to it. */
static int sync_dma_buf(int fd, const uint64_t *flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/dma-buf", server_folder());
    int server = connect_to(path, O_CLOEXEC), unused;
    if (server < 0)
        return 0;
    struct message message = {SYNC_DMA_BUF, fd, 0};
    int result = call_server(server, &message, flags, sizeof *flags, &unused), error = errno;
    close(server);
    return result < 0 ? fail(error) : 0;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    uint32_t code = request; /* Callers that hold it in an int extend its sign. */
    if (_IOC_TYPE(code) != 'T' && number_of(fd)) {
        struct message message = {IOCTL, code, (uintptr_t)argument};
        int unused;
        return call_server(fd, &message, argument, _IOC_DIR(code) & _IOC_WRITE ? _IOC_SIZE(code) : 0, &unused);
    }
    if (code == DMA_BUF_SYNC && server_folder()[0] && fcntl(fd, F_GET_SEALS) >= 0)
        return sync_dma_buf(fd, argument);
    return NEXT(ioctl)(fd, request, argument);
}

#ifndef __LP64__
/* What a 32-bit program with a 64-bit time_t calls. */
int __ioctl_time64(int, unsigned long, ...) __attribute__((alias("ioctl"), leaf, nothrow));
#endif

/* The system call is made directly, because allocators map memory from inside dlsym. */
static void *map_directly(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
#ifdef __LP64__
    return (void *)syscall(SYS_mmap, address, length, protection, flags, fd, offset);
#else
    enum { UNIT = 4096 };
    if (offset % UNIT)
        return (void *)fail(EINVAL);
    return (void *)syscall(SYS_mmap2, address, length, protection, flags, fd, (long)(offset / UNIT));
#endif
}

static void *map_any(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
    if (flags & MAP_ANONYMOUS || !number_of(fd))
        return map_directly(address, length, protection, flags, fd, offset);
    struct message message = {MMAP, offset, length};
    int memory = -1;
    if (call_server(fd, &message, NULL, 0, &memory) < 0)
        return MAP_FAILED;
    void *mapped = map_directly(address, length, protection, flags, memory, 0);
    int error = errno;
    close(memory);
    errno = error;
    return mapped;
}

void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    return map_any(address, length, protection, flags, fd, (unsigned long)offset);
}

void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
    return map_any(address, length, protection, flags, fd, offset);
}
