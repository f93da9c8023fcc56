/* Runs a .rknn model once through the vendor's runtime, using only its public API.
 *
 * usage: runner RUNTIME MODEL CORE_MASK SEED [INPUT...]
 * An INPUT is a file of float32 values, channels last. Inputs without a file get seeded noise.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef uintptr_t context_t; /* rknn_context: 32 bits on 32-bit ARM, else 64 */

enum { QUERY_COUNTS = 0, QUERY_INPUT = 1 };
enum { FLOAT32 = 0, FLOAT16 = 1, INT8 = 2, UINT8 = 3 };
enum { CHANNELS_FIRST = 0, CHANNELS_LAST = 1 };

struct counts {
    uint32_t inputs, outputs;
};

struct attributes {
    uint32_t index, rank, dimensions[16];
    char name[256];
    uint32_t elements, size;
    int32_t format, type;
    uint32_t quantisation_and_strides[8];
};

struct input {
    uint32_t index;
    void *data;
    uint32_t size;
    uint8_t unconverted;
    int32_t type, format;
};

struct output {
    uint8_t as_float, preallocated;
    uint32_t index;
    void *data;
    uint32_t size;
};

static void *library;

static void *checked(void *pointer, const char *what)
{
    if (!pointer) {
        perror(what);
        exit(1);
    }
    return pointer;
}

static void *loaded(void *pointer)
{
    if (!pointer) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return pointer;
}

static void expect_success(const char *function, int status)
{
    if (status < 0) {
        fprintf(stderr, "%s failed with %d\n", function, status);
        exit(1);
    }
}

#define CALL(name, types, ...) expect_success(#name, ((int (*) types)loaded(dlsym(library, #name)))(__VA_ARGS__))

static void *read_file(const char *path, uint32_t *size)
{
    FILE *file = checked(fopen(path, "rb"), path);
    fseek(file, 0, SEEK_END);
    *size = ftell(file);
    rewind(file);
    void *data = checked(malloc(*size + 1), path);
    *size = fread(data, 1, *size, file);
    fclose(file);
    return data;
}

/* Pixels for a quantised input and -1 to 1 for a float one. Wider integers are mostly indices, so they stay zero. */
static void fill_with_noise(struct input *input, const struct attributes *attributes)
{
    int is_pixels = attributes->type == INT8 || attributes->type == UINT8;
    if (!is_pixels && attributes->type != FLOAT32 && attributes->type != FLOAT16) {
        input->type = attributes->type;
        input->size = attributes->size;
        input->data = checked(calloc(attributes->size + 1, 1), "input");
        return;
    }
    float *values = input->data = checked(calloc(attributes->elements + 1, sizeof(float)), "input");
    input->size = attributes->elements * sizeof(float);
    for (uint32_t index = 0; index < attributes->elements; index++)
        values[index] = is_pixels ? rand() % 256 : (rand() % 2048 - 1024) / 1024.0f;
}

int main(int count, char **arguments)
{
    if (count < 5)
        return 2;
    library = loaded(dlopen(arguments[1], RTLD_NOW));
    srand(strtoul(arguments[4], NULL, 10));

    context_t context = 0;
    uint32_t size;
    void *model = read_file(arguments[2], &size);
    CALL(rknn_init, (context_t *, void *, uint32_t, uint32_t, void *), &context, model, size, 0, NULL);
    if (atoi(arguments[3]))
        CALL(rknn_set_core_mask, (context_t, int), context, atoi(arguments[3]));

    struct counts counts;
    CALL(rknn_query, (context_t, int, void *, uint32_t), context, QUERY_COUNTS, &counts, sizeof counts);
    struct input *inputs = checked(calloc(counts.inputs + 1, sizeof *inputs), "inputs");
    for (uint32_t index = 0; index < counts.inputs; index++) {
        struct attributes attributes = {.index = index};
        CALL(rknn_query, (context_t, int, void *, uint32_t), context, QUERY_INPUT, &attributes, sizeof attributes);
        inputs[index].index = index;
        inputs[index].format = attributes.format == CHANNELS_FIRST ? CHANNELS_LAST : attributes.format;
        if (5 + index < (uint32_t)count)
            inputs[index].data = read_file(arguments[5 + index], &inputs[index].size);
        else
            fill_with_noise(&inputs[index], &attributes);
    }
    CALL(rknn_inputs_set, (context_t, uint32_t, void *), context, counts.inputs, inputs);
    CALL(rknn_run, (context_t, void *), context, NULL);

    struct output *outputs = checked(calloc(counts.outputs + 1, sizeof *outputs), "outputs");
    for (uint32_t index = 0; index < counts.outputs; index++)
        outputs[index].index = index;
    CALL(rknn_outputs_get, (context_t, uint32_t, void *, void *), context, counts.outputs, outputs, NULL);
    CALL(rknn_outputs_release, (context_t, uint32_t, void *), context, counts.outputs, outputs);
    CALL(rknn_destroy, (context_t), context);
    return 0;
}
