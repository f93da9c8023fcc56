/* A client of either NPU driver. It submits the plan that tests/support/plans.py wrote.
 *
 * As a program: npu_client rknpu|misc|rocket PLAN OUTPUT [submits=N] [threads=N] [unmap] [segfault|hang|fail]
 *   [fresh] new buffers for each submit; [domain=N] works in that IOMMU domain, beside a buffer in another;
 *   [import] the output is a dma-buf; [unsynced] the output is never synced to the CPU;
 *   [room=N] each buffer has N MiB to spare; [vary] each submit reads its input from another offset
 * With -DRUNTIME it is a stand-in for librknnrt that takes its plan from $PLAN.
 */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

struct plan {
    uint32_t buffers, tasks, relocations, input, output, output_size;
    uint32_t rest[]; /* sizes; tasks as (offset, words, mask); relocations as (position, buffer); the buffers */
};

struct buffer {
    uint32_t handle, flags;
    uint64_t size, object, address, sram, domain;
    uint8_t *bytes;
};

struct descriptor {
    uint32_t flags, op, enable, interrupts, clear, status, words, offset;
    uint64_t address;
};

struct client {
    int fd;
    struct buffer buffers[8], descriptors;
};

static const struct plan *plan;
static const char *driver = "rknpu";
static uint32_t domain, imports_output, room;

static void require(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(9);
    }
}

static int is(const char *name) { return !strcmp(driver, name); }

static void call(struct client *client, int number, size_t size, void *argument)
{
    unsigned direction = is("rocket") && number ? _IOC_WRITE : _IOC_READ | _IOC_WRITE;
    unsigned long request = is("misc") ? _IOC(direction, 'r', number, size) : _IOC(direction, 'd', 0x40 + number, size);
    require(ioctl(client->fd, request, argument) == 0, "ioctl");
}

static void allocate(struct client *client, struct buffer *buffer, uint32_t size, uint32_t flags)
{
    struct { uint32_t size, handle; uint64_t address, offset; } made = {size};
    struct { uint64_t handle, offset; } map = {0};
    *buffer = (struct buffer){.flags = is("misc") ? flags & ~1u : flags, .size = size, .domain = domain};
    if (!flags) {
        struct { uint32_t handle, flags; int fd; } prime = {.fd = memfd_create("frame", 0)};
        require(!ftruncate(prime.fd, (size + 4095) & ~4095), "ftruncate");
        require(!ioctl(client->fd, _IOWR('d', 0x2e, prime), &prime), "import");
        buffer->handle = prime.handle;
        call(client, 2, 48, buffer);
        buffer->bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, prime.fd, 0);
        return;
    }
    if (is("rocket")) {
        call(client, 0, sizeof made, &made);
        buffer->handle = made.handle, buffer->address = made.address, map.offset = made.offset;
    } else {
        call(client, 2, 48, buffer);
        map.handle = buffer->handle;
        if (is("rknpu"))
            call(client, 3, sizeof map, &map);
    }
    int fd = is("misc") ? (int)buffer->handle : client->fd;
    buffer->bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, map.offset);
    require(buffer->bytes != MAP_FAILED, "mmap");
}

static void hand_over(struct client *client, struct buffer *buffer, int to_cpu)
{
    uint64_t wait[2] = {buffer->handle, INT64_MAX}, sync[4] = {to_cpu ? 2 : 1, buffer->object, 0, buffer->size};
    if (is("rocket"))
        call(client, to_cpu ? 2 : 3, to_cpu ? 16 : 8, wait);
    else if (buffer->flags)
        call(client, 5, sizeof sync, sync);
}

static void read_plan(const char *path)
{
    int fd = open(path, O_RDONLY);
    plan = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    require(plan != MAP_FAILED, path);
}

/* The commands lie in buffer 0. */
static void load(struct client *client)
{
    const uint32_t *tasks = plan->rest + plan->buffers, *relocations = tasks + 3 * plan->tasks;
    const uint8_t *content = (const uint8_t *)(relocations + 2 * plan->relocations);
    client->fd = open(is("rocket") ? "/dev/accel/accel0" : is("misc") ? "/dev/rknpu" : "/dev/dri/card1", O_RDWR);
    require(client->fd >= 0, "open");
    for (uint32_t index = 0; index < plan->buffers; content += plan->rest[index++]) {
        allocate(client, &client->buffers[index], plan->rest[index] + room,
                 imports_output && index == plan->output ? 0 : 0x403);
        memcpy(client->buffers[index].bytes, content, plan->rest[index]);
    }
    for (uint32_t index = 0; index < plan->relocations; index++) {
        uint32_t value;
        uint8_t *place = client->buffers[0].bytes + relocations[2 * index] + 2;
        memcpy(&value, place, 4);
        value += client->buffers[relocations[2 * index + 1]].address;
        memcpy(place, &value, 4);
    }
    allocate(client, &client->descriptors, plan->tasks * sizeof(struct descriptor), 0x40b);
    for (uint32_t index = 0; index < plan->tasks; index++, tasks += 3)
        ((struct descriptor *)client->descriptors.bytes)[index] = (struct descriptor){
            .enable = tasks[2], .interrupts = 0x300, .clear = 0x1ffff, .words = tasks[1] - 4,
            .address = client->buffers[0].address + tasks[0]};
    hand_over(client, &client->descriptors, 0);
    for (uint32_t index = 0; index < plan->buffers; index++)
        hand_over(client, &client->buffers[index], 0);
}

static void submit(struct client *client)
{
    if (!is("rocket")) {
        uint32_t argument[26] = {5, 6000, 0, plan->tasks, [8] = domain, [14] = 1, -1, [17] = plan->tasks};
        memcpy(argument + 6, &client->descriptors.object, 8);
        call(client, 1, sizeof argument, argument);
        return;
    }
    uint32_t tasks[plan->tasks][2], in[8], count = 0, out = client->buffers[plan->output].handle;
    for (uint32_t index = 0; index < plan->tasks; index++) {
        struct descriptor *task = (struct descriptor *)client->descriptors.bytes + index;
        tasks[index][0] = task->address, tasks[index][1] = task->words + 4;
    }
    for (uint32_t index = 0; index < plan->buffers; index++)
        if (index != plan->output)
            in[count++] = client->buffers[index].handle;
    struct { uint64_t tasks, in, out; uint32_t counts[4]; } job = {
        (uintptr_t)tasks, (uintptr_t)in, (uintptr_t)&out, {plan->tasks, 8, count, 1}};
    struct { uint64_t jobs; uint32_t count, size; uint64_t zero; } argument = {(uintptr_t)&job, 1, sizeof job};
    call(client, 1, sizeof argument, &argument);
}

#ifdef RUNTIME

const char banner[] = "librknnrt version: 9.8.7 (stand-in@2000-01-01T00:00:00)";
static struct client the;

int rknn_init(uintptr_t *context, void *model, uint32_t size, uint32_t flags, void *more)
{
    if (!getenv("PLAN"))
        return -6;
    read_plan(getenv("PLAN"));
    load(&the);
    return 0;
}

int rknn_query(uintptr_t context, int what, uint32_t *answer, uint32_t size)
{
    if (what == 0)
        answer[0] = answer[1] = 1;
    return 0;
}

int rknn_inputs_set(uintptr_t context, uint32_t count, void *inputs) { return 0; }
int rknn_run(uintptr_t context, void *more) { return submit(&the), 0; }
int rknn_outputs_get(uintptr_t context, uint32_t count, void *outputs, void *more)
{
    return hand_over(&the, &the.buffers[plan->output], 1), 0;
}
int rknn_outputs_release(uintptr_t context, uint32_t count, void *outputs) { return 0; }
int rknn_destroy(uintptr_t context) { return close(the.fd); }

#else

static int word_count;
static char **words;

static int option(const char *name, int otherwise)
{
    for (int index = 4; index < word_count; index++)
        if (!strncmp(words[index], name, strlen(name)))
            return strchr(words[index], '=') ? atoi(strchr(words[index], '=') + 1) : 1;
    return otherwise;
}

__attribute__((noinline)) void results_are_ready(void) { __asm__ volatile(""); }
__attribute__((noinline)) void crash_here(volatile int *nowhere) { *nowhere = 1; }
__attribute__((noinline)) void hang_here(void)
{
    printf("hanging %d\n", getpid());
    fflush(stdout);
    for (;;)
        pause();
}

static void unload(struct client *client)
{
    for (uint32_t index = 0; index <= plan->buffers; index++) {
        struct buffer *buffer = index < plan->buffers ? &client->buffers[index] : &client->descriptors;
        uint64_t argument[2] = {buffer->handle, buffer->object};
        munmap(buffer->bytes, buffer->size);
        if (is("rocket"))
            require(!ioctl(client->fd, _IOW('d', 9, uint64_t), argument), "GEM_CLOSE");
        else
            call(client, 4, sizeof argument, argument);
    }
    close(client->fd);
}

static void move_input(struct client *client)
{
    const uint32_t *relocations = plan->rest + plan->buffers + 3 * plan->tasks;
    for (uint32_t index = 0; index < plan->relocations; index++)
        if (relocations[2 * index + 1] == plan->input)
            *(uint64_t *)(client->buffers[0].bytes + relocations[2 * index]) += 16 << 16;
    hand_over(client, &client->buffers[0], 0);
}

static void *work(void *unused)
{
    struct client client;
    load(&client);
    struct buffer *input = &client.buffers[plan->input], *output = &client.buffers[plan->output];
    if (option("domain", -1) >= 0) {
        struct buffer other = {.size = 1 << 20, .domain = !domain};
        call(&client, 2, 48, &other);
    }
    if (option("unmap", 0))
        munmap(client.buffers[0].bytes, client.buffers[0].size);
    for (int round = 0; round < option("submits", 1); round++) {
        if (round && option("fresh", 0)) {
            unload(&client);
            load(&client);
        } else if (round) {
            input->bytes[1] ^= 0x80; /* the sign of the first value */
            hand_over(&client, input, 0);
        }
        if (round && option("vary", 0))
            move_input(&client);
        submit(&client);
        if (!option("unsynced", 0))
            hand_over(&client, output, 1);
    }
    results_are_ready();
    FILE *file = fopen(words[3], "wb");
    require(file && fwrite(output->bytes, plan->output_size, 1, file) && !fclose(file), words[3]);
    return NULL;
}

int main(int count, char **arguments)
{
    word_count = count, words = arguments, driver = arguments[1];
    domain = option("domain", 0), imports_output = option("import", 0), room = option("room", 0) << 20;
    read_plan(arguments[2]);
    pthread_t threads[8];
    for (int index = 1; index < option("threads", 1); index++)
        pthread_create(&threads[index], NULL, work, NULL);
    work(NULL);
    for (int index = 1; index < option("threads", 1); index++)
        pthread_join(threads[index], NULL);
    if (option("segfault", 0))
        crash_here(NULL);
    if (option("hang", 0))
        hang_here();
    return option("fail", 0);
}

#endif
