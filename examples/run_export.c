/* Runs a stream that `rkdiff emit SOURCE -o stream.h` wrote, through the rknpu driver.
 *
 *     cc -I. run_export.c -o run_export
 *     ./run_export /dev/dri/card1 < inputs > outputs
 *
 * The inputs and outputs are float32 values in row-major order, one tensor after another. Of the ops for the CPU it
 * knows those that only change a tensor's shape. Add others to run_on_cpu.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "stream.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The driver's interface: drivers/rknpu/include/rknpu_ioctl.h in Rockchip's kernel. */
struct create { uint32_t handle, flags; uint64_t size, object, address, sram_size; uint32_t domain, core_mask; };
struct map { uint32_t handle, reserved; uint64_t offset; };
struct sync { uint32_t direction, reserved; uint64_t object, offset, size; };
struct task { uint32_t flags, op, enable_mask, int_mask, int_clear, status, amount, offset; uint64_t address; };
struct submit {
    uint32_t flags, timeout, first, count, counter, priority;
    uint64_t tasks;
    uint32_t domain, reserved;
    uint64_t base, elapsed;
    uint32_t core_mask;
    int32_t fence;
    struct { uint32_t first, count; } ranges[5];
};
enum { SUBMIT = 0x41, CREATE = 0x42, MAP = 0x43, SYNC = 0x45 };
enum { SCATTERED = 1, CACHED = 2, FOR_KERNEL = 8, TO_DEVICE = 1, FROM_DEVICE = 2 };

struct memory { struct create created; uint8_t *bytes; };

static int node;
static struct memory memories[COUNT(npu_memories)], descriptors;

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "run_export: %s\n", what);
        exit(1);
    }
}

#define CALL(number, argument) require(ioctl(node, _IOWR('d', number, argument), &argument) == 0, #number " failed")

static struct memory allocate(size_t size, uint32_t flags)
{
    struct create create = {.flags = SCATTERED | CACHED | flags, .size = (size + 4095) & ~(size_t)4095};
    CALL(CREATE, create);
    struct map map = {.handle = create.handle};
    CALL(MAP, map);
    uint8_t *bytes = mmap(NULL, create.size, PROT_READ | PROT_WRITE, MAP_SHARED, node, map.offset);
    require(bytes != MAP_FAILED, "mmap failed");
    memset(bytes, 0, create.size);
    return (struct memory){create, bytes};
}

static void sync_memory(const struct memory *memory, uint32_t direction)
{
    struct sync sync = {direction, 0, memory->created.object, 0, memory->created.size};
    CALL(SYNC, sync);
}

static uint8_t *bytes_of(enum npu_buffer buffer)
{
    return memories[npu_buffers[buffer].memory].bytes + npu_buffers[buffer].offset;
}

static uint64_t address_of(enum npu_buffer buffer)
{
    return memories[npu_buffers[buffer].memory].created.address + npu_buffers[buffer].offset;
}

static void load(void)
{
    for (size_t i = 0; i < COUNT(memories); i++)
        memories[i] = allocate(npu_memories[i], 0);
    for (size_t i = 0; i < COUNT(npu_buffers); i++)
        if (npu_buffers[i].data && npu_buffers[i].memory >= 0)
            memcpy(bytes_of(i), npu_buffers[i].data, npu_buffers[i].data_size);
    uint64_t *words = memcpy(bytes_of(NPU_REGCMD), npu_words, sizeof npu_words);
    for (size_t i = 0; i < COUNT(npu_relocations); i++)
        words[npu_relocations[i].word] += address_of(npu_relocations[i].buffer) << 16;

    descriptors = allocate(COUNT(npu_tasks) * sizeof(struct task), FOR_KERNEL);
    for (size_t i = 0; i < COUNT(npu_tasks); i++)
        ((struct task *)descriptors.bytes)[i] = (struct task){
            .op = npu_tasks[i].op_idx, .enable_mask = npu_tasks[i].enable_mask, .amount = npu_tasks[i].regcfg_amount,
            .int_mask = npu_tasks[i].int_mask, .int_clear = npu_tasks[i].int_clear,
            .address = address_of(NPU_REGCMD) + npu_tasks[i].offset};
    sync_memory(&descriptors, TO_DEVICE);
}

static size_t elements(const struct npu_tensor *tensor)
{
    return tensor->extents[0] * tensor->extents[1] * tensor->extents[2] * tensor->extents[3];
}

static int is(const char *text, const char *other) { return strcmp(text, other) == 0; }

static void read_tensor(const struct npu_tensor *tensor, float *values)
{
    for (size_t i = 0; i < elements(tensor); i++) {
        void *element = bytes_of(tensor->buffer) + npu_element(tensor, i);
        if (is(tensor->dtype, "int8"))
            values[i] = (*(int8_t *)element - tensor->zero_point) * tensor->scale;
        else
            values[i] = is(tensor->dtype, "float16") ? *(_Float16 *)element : *(float *)element;
    }
}

static void write_tensor(const struct npu_tensor *tensor, const float *values)
{
    memset(bytes_of(tensor->buffer) + tensor->offset, tensor->zero_point, tensor->size);
    for (size_t i = 0; i < elements(tensor); i++) {
        void *element = bytes_of(tensor->buffer) + npu_element(tensor, i);
        float steps = values[i] / tensor->scale + tensor->zero_point;
        if (is(tensor->dtype, "int8"))
            *(int8_t *)element = steps < -128 ? -128 : steps > 127 ? 127 : (int)(steps + 128.5) - 128;
        else if (is(tensor->dtype, "float16"))
            *(_Float16 *)element = values[i];
        else
            *(float *)element = values[i];
    }
}

static float *room_for(const struct npu_tensor *tensor)
{
    require(is(tensor->dtype, "int8") || is(tensor->dtype, "float16") || is(tensor->dtype, "float32"),
            "a tensor is not int8, float16 or float32");
    float *values = malloc(elements(tensor) * sizeof(float));
    require(values != NULL, "out of memory");
    return values;
}

static void run_on_cpu(const struct npu_step *step)
{
    if (!is(step->cpu_op, "Reshape") && !is(step->cpu_op, "Flatten") && !is(step->cpu_op, "exDataConvert")) {
        fprintf(stderr, "run_export: add the op %s to run_on_cpu\n", step->cpu_op);
        exit(1);
    }
    float *values = room_for(&npu_tensors[step->inputs[0]]);
    read_tensor(&npu_tensors[step->inputs[0]], values);
    write_tensor(&npu_tensors[step->outputs[0]], values);
    free(values);
}

static void run_on_npu(const struct npu_step *step)
{
    struct submit submit = {.flags = step->flags, .timeout = 6000, .tasks = descriptors.created.object, .fence = -1};
    /* On a chip with one core the driver reads first and count. It reads the ranges of three from ranges[2] on. */
    submit.first = step->first[0];
    int used = 0;
    for (size_t core = 0; core < COUNT(step->number); core++)
        used += step->number[core] > 0;
    int skipped = used == 3 ? 2 : 0;
    for (size_t core = 0; core < COUNT(step->number); core++) {
        submit.core_mask |= (step->number[core] > 0) << core;
        submit.count += step->number[core];
        submit.ranges[skipped + core].first = step->first[core];
        submit.ranges[skipped + core].count = step->number[core];
    }
    for (size_t i = 0; i < COUNT(memories); i++)
        sync_memory(&memories[i], TO_DEVICE);
    CALL(SUBMIT, submit);
    for (size_t i = 0; i < COUNT(memories); i++)
        sync_memory(&memories[i], FROM_DEVICE);
}

static void transfer(const char *role)
{
    for (const struct npu_tensor *tensor = npu_tensors; tensor < npu_tensors + COUNT(npu_tensors); tensor++) {
        if (!is(tensor->role, role))
            continue;
        float *values = room_for(tensor);
        if (is(role, "input")) {
            require(fread(values, sizeof *values, elements(tensor), stdin) == elements(tensor), "the input is short");
            write_tensor(tensor, values);
        } else {
            read_tensor(tensor, values);
            fwrite(values, sizeof *values, elements(tensor), stdout);
        }
        free(values);
    }
}

int main(int count, char **arguments)
{
    require(count == 2, "usage: run_export NODE < inputs > outputs");
    require((node = open(arguments[1], O_RDWR)) >= 0, "the node cannot be opened");
    load();
    transfer("input");
    for (size_t i = 0; i < COUNT(npu_steps); i++)
        (npu_steps[i].cpu_op ? run_on_cpu : run_on_npu)(&npu_steps[i]);
    transfer("output");
    return 0;
}
