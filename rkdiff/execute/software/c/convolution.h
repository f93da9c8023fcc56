/* The sums of mac.py. Products are added in the order of rows, columns and channels. Those of fp16 and tf32 values are
 * exact in a float, so fusing the multiplication with the addition changes nothing. */

#define TILE 6           /* The pixels whose sums stay in registers. It divides BLOCK. */
#define DEPTHWISE_TILE 8 /* The same in depthwise mode. */
#define EXACT_IN_FLOAT (1 << 24)
#define SHORTEST_RUN 64

enum Status { DONE, DECLINED, NO_MEMORY };

typedef struct {
    Count outputs, taps, stride, dilation, padding;
} KernelWalk;

typedef struct {
    Cube values;
    Count number, height, width, channels, kernel_group, channel_group;
} Weights;

typedef struct {
    Cube pixels, fill, offsets;
    Weights weights;
    KernelWalk rows, columns;
    Count channels, depthwise;
} PendingSums;

/* Float pixels by row, column and channel: exactly those that the windows cover. */
typedef struct {
    float *values;
    Count height, width, channels;
} Padded;

static Count extent(KernelWalk w) { return (w.outputs - 1) * w.stride + (w.taps - 1) * w.dilation + 1; }

/* Fill `lanes` channels of the padded input, at `to`, with those from `channel` on. Says whether all are finite. */
static int pad(const PendingSums *conv, Count channel, Count lanes, const Padded *padded, float *to)
{
    const Cube *pixels = &conv->pixels;
    const Count step = padded->channels * 4, size = lanes * 4, left = MIN(conv->columns.padding, padded->width);
    const Count width = MIN(pixels->width, padded->width - left), top = conv->rows.padding;
    const Count height = MAX(MIN(pixels->height, padded->height - top), 0);
    Floats fill, v[BLOCK] ALIGNED;
    Integers not_finite = {0};
    load_float(&conv->fill, (Part){0, 1, channel}, (float *)&fill);
    for (Count row = 0; row < padded->height; row++) {
        char *start = (char *)to + row * padded->width * step;
        const Count end = row < top || row >= top + height ? 0 : left + width;
        if (end && left) copy_pieces(start, step, (char *)&fill, 0, size, left);
        if (end < padded->width) copy_pieces(start + end * step, step, (char *)&fill, 0, size, padded->width - end);
    }
    for (Count pixel = 0, total = height * pixels->width, row = top, column = 0; pixel < total; pixel += BLOCK) {
        const Count count = MIN(BLOCK, total - pixel);
        load_float(pixels, (Part){pixel, count, channel}, (float *)v);
        EACH not_finite |= (Integers)(v[i] - v[i]);
        for (Count done = 0, run; done < count; done += run) {
            char *start = (char *)to + (row * padded->width + left + column) * step;
            run = MIN(pixels->width - column, count - done);
            if (column < width) copy_pieces(start, step, (char *)(v + done), sizeof *v, size, MIN(run, width - column));
            if ((column += run) == pixels->width) column = 0, row++;
        }
    }
    for (Count lane = 0; lane < lanes; lane++)
        if (not_finite[lane]) return 0;
    return 1;
}

static Count tap_offset(const PendingSums *conv, const Padded *padded, Count row, Count column)
{
    return (row * conv->rows.dilation * padded->width + column * conv->columns.dilation) * padded->channels;
}

/* Where the windows of a block's pixels begin. Those past its end get a window that is safe to read. */
static void first_taps(const PendingSums *conv, const Padded *padded, Part part, const float **restrict firsts)
{
    const Count width = conv->columns.outputs, step = conv->columns.stride * padded->channels;
    const Count row_step = conv->rows.stride * padded->width * padded->channels;
    Count i = 0;
    for (Count row = part.pixel / width, column = part.pixel % width; i < part.pixels; row++, column = 0) {
        const float *first = padded->values + row * row_step + column * step;
        for (const Count end = MIN(i + width - column, part.pixels); i < end; i++, first += step) firsts[i] = first;
    }
    for (; i < MIN(part.pixels + DEPTHWISE_TILE, BLOCK); i++) firsts[i] = padded->values;
}

/* How many products may be summed in a float. For integers, that is as many as stay exact. */
static Count exact_run(const PendingSums *conv)
{
    if (conv->pixels.type >= FLOAT16) return INT64_MAX;
    const Count largest = (Count)1 << (8 * SIZES[conv->pixels.type] - 1);
    float offsets[LANES], most = 0;
    for (Count channel = 0; conv->offsets.address && channel < conv->offsets.channels; channel += LANES) {
        load_float(&conv->offsets, (Part){0, 1, channel}, offsets);
        for (int lane = 0; lane < LANES; lane++) most = MAX(most, __builtin_fabsf(offsets[lane]));
    }
    return EXACT_IN_FLOAT / (largest * (largest + (Count)most));
}

/* The offsets of LANES kernels, or of LANES channels in depthwise mode, with zeros from `end` on. */
static Floats offsets_from(const PendingSums *conv, Count first, Count end)
{
    Cube offsets = conv->offsets;
    Floats result;
    offsets.channels = MIN(offsets.channels, end);
    load_float(&offsets, (Part){0, 1, first}, (float *)&result);
    return result;
}

/* Depthwise */

static void load_taps(const PendingSums *conv, Count first, Floats *taps)
{
    const Weights *w = &conv->weights;
    const Count count = w->height * w->width, size = SIZES[w->values.type], end = MIN(first + LANES, conv->channels);
    const Floats offsets = offsets_from(conv, first, end);
    EACH {
        char stored[LANES * sizeof(double)] ALIGNED = {0};
        for (Count channel = first, lanes; channel < end; channel += lanes) {
            const Count lane = channel % w->channel_group, start = channel - lane;
            const Count depth = MIN(w->channel_group, w->channels - start);
            lanes = MIN(depth - lane, end - channel);
            const char *from = w->values.address + (start * count + i * depth + lane) * size;
            memcpy(stored + (channel - first) * size, from, lanes * size);
        }
        read_float(stored, w->values.type, (float *)(taps + i), LANES);
        taps[i] += offsets;
    }
}

static int depthwise(Calculation *c, const PendingSums *conv, Padded *padded)
{
    const Count taps = conv->rows.taps * conv->columns.taps, total = conv->rows.outputs * conv->columns.outputs;
    if (exact_run(conv) < taps) return DECLINED;
    Floats weights[taps], block[BLOCK] ALIGNED;
    Count offsets[taps];
    const float *firsts[BLOCK];
    for (Count tap = 0; tap < taps; tap++)
        offsets[tap] = tap_offset(conv, padded, tap / conv->columns.taps, tap % conv->columns.taps);
    for (Count channel = 0; channel < c->target.channels; channel += LANES) {
        Integers used;
        for (int lane = 0; lane < LANES; lane++) used[lane] = -(channel + lane < conv->channels);
        pad(conv, channel, LANES, padded, padded->values);
        load_taps(conv, channel, weights);
        for (Count pixel = 0; pixel < total; pixel += BLOCK) {
            const Part part = {pixel, MIN(BLOCK, total - pixel), channel};
            first_taps(conv, padded, part, firsts);
            for (Count i = 0; i < part.pixels; i += DEPTHWISE_TILE) {
                Floats sums[DEPTHWISE_TILE] = {{0}};
                for (Count tap = 0; tap < taps; tap++)
                    UNROLLED for (int p = 0; p < DEPTHWISE_TILE; p++)
                        sums[p] = MULTIPLY_ADD(*(const Floats *)(firsts[i + p] + offsets[tap]), weights[tap], sums[p]);
                UNROLLED for (int p = 0; p < DEPTHWISE_TILE; p++) block[i + p] = (Floats)((Integers)sums[p] & used);
            }
            finish(c, block, FLOAT32, part);
        }
    }
    return DONE;
}

/* Direct */

/* A panel holds `groups` vectors of kernels for each tap and channel. Fill one of them, from kernel `first` on. */
static void fill_panel(const PendingSums *conv, Count first, Count end, Floats *panel, Count groups)
{
    const Weights *w = &conv->weights;
    const Count taps = w->height * w->width, size = SIZES[w->values.type], step = LANES * size;
    const Floats offsets = offsets_from(conv, first, end);
    char stored[LANES * LANES * sizeof(double)] ALIGNED = {0};
    Floats read[LANES] ALIGNED, square[LANES];
    end = MIN(end, first + LANES);
    for (Count start = 0; start < conv->channels; start += w->channel_group) {
        const Count depth = MIN(w->channel_group, w->channels - start), used = MIN(depth, conv->channels - start);
        for (Count tap = 0; tap < taps; tap++)
            for (Count lane = 0; lane < used; lane += LANES) {
                const Count count = MIN(LANES, used - lane);
                for (Count k = first, group = first - first % w->kernel_group; k < end; k = group += w->kernel_group) {
                    const Count members = MIN(w->kernel_group, w->number - group);
                    const Count block = group * taps * w->channels + (start * taps + tap * depth) * members;
                    const char *from = w->values.address + (block + (k - group) * depth + lane) * size;
                    const Count kernels = MIN(group + members, end) - k;
                    copy_pieces(stored + (k - first) * step, step, from, depth * size, count * size, kernels);
                }
                read_float(stored, w->values.type, (float *)read, LANES * LANES);
                UNROLLED for (int k = 0; k < LANES; k++) square[k] = read[k];
                transpose(square);
                Floats *to = panel + (tap * conv->channels + start + lane) * groups;
                UNROLLED for (int i = 0; i < LANES; i++)
                    if (i < count) to[i * groups] = square[i] + offsets;
            }
    }
}

#define EACH_SUM UNROLLED for (int p = 0; p < TILE; p++) UNROLLED for (int g = 0; g < groups; g++)

/* The sums of a panel for a block. With `run`, they are int32, to which float sums of that many products are added. */
INLINE void sum_block(const PendingSums *conv, const Padded *padded, const float *const *firsts, Count pixels,
                      const Floats *panel, const int groups, Count run, Integers (*restrict totals)[BLOCK])
{
    /* Without dilation, the taps of a row lie side by side. */
    const Count joined = conv->columns.dilation == 1 ? conv->columns.taps : 1;
    for (Count at = 0; at < pixels; at += TILE) {
        const Floats *weights = panel;
        Count left = run ? run : INT64_MAX;
        Floats sums[TILE][MOST_GROUPS];
        EACH_SUM sums[p][g] = (Floats){0};
        if (run) EACH_SUM totals[g][at + p] = (Integers){0};
        for (Count row = 0; row < conv->rows.taps; row++)
            for (Count column = 0; column < conv->columns.taps; column += joined)
                for (Count i = tap_offset(conv, padded, row, column), end = i + joined * padded->channels; i < end;) {
                    const Count stop = i + MIN(end - i, left);
                    for (left -= stop - i; i < stop; i++, weights += groups)
                        EACH_SUM sums[p][g] = MULTIPLY_ADD(firsts[at + p][i] - (Floats){0}, weights[g], sums[p][g]);
                    if (left) continue;
                    EACH_SUM totals[g][at + p] += __builtin_convertvector(sums[p][g], Integers);
                    EACH_SUM sums[p][g] = (Floats){0};
                    left = run;
                }
        if (run) EACH_SUM totals[g][at + p] += __builtin_convertvector(sums[p][g], Integers);
        else EACH_SUM totals[g][at + p] = (Integers)sums[p][g];
    }
}

static int direct(Calculation *c, const PendingSums *conv, Padded *padded, Floats *panel)
{
    const Count depth = conv->rows.taps * conv->columns.taps * conv->channels, exact = exact_run(conv);
    const Count total = conv->rows.outputs * conv->columns.outputs, run = exact < depth ? exact : 0;
    const Count kernels = MIN(conv->weights.number, c->target.channels);
    if (exact < depth && (run < SHORTEST_RUN || depth / run >= INT32_MAX / EXACT_IN_FLOAT)) return DECLINED;
    for (Count channel = 0; channel < conv->channels; channel += LANES)
        if (!pad(conv, channel, MIN(LANES, conv->channels - channel), padded, padded->values + channel))
            return DECLINED; /* numpy has the rule for a NaN whose weights are zeros. */
    Integers totals[MOST_GROUPS][BLOCK] ALIGNED;
    const float *firsts[BLOCK];
    for (Count first = 0, groups; first < c->target.channels; first += groups * LANES) {
        const Count left = c->target.channels - first;
        groups = left > (MOST_GROUPS - 1) * LANES ? MOST_GROUPS : left > LANES ? 2 : 1;
        for (Count g = 0; g < groups; g++) fill_panel(conv, first + g * LANES, kernels, panel + g, groups);
        for (Count pixel = 0; pixel < total; pixel += BLOCK) {
            Part part = {pixel, MIN(BLOCK, total - pixel), first};
            first_taps(conv, padded, part, firsts);
            /* Each number of groups gets code of its own, in which the sums are registers. */
            if (groups == MOST_GROUPS) sum_block(conv, padded, firsts, part.pixels, panel, MOST_GROUPS, run, totals);
            else if (groups == 2) sum_block(conv, padded, firsts, part.pixels, panel, 2, run, totals);
            else sum_block(conv, padded, firsts, part.pixels, panel, 1, run, totals);
            for (Count g = 0; g < groups; g++, part.channel += LANES) finish(c, totals[g], run ? INT32 : FLOAT32, part);
        }
    }
    return DONE;
}

static int calculate_from_convolution(Calculation *c, const PendingSums *conv)
{
    Padded padded = {0, extent(conv->rows), extent(conv->columns), conv->depthwise ? LANES : conv->channels};
    const Count floats = (padded.height * padded.width * padded.channels + 15) & ~15;
    const Count depth = conv->depthwise ? 0 : conv->rows.taps * conv->columns.taps * conv->channels;
    padded.values = aligned_alloc(64, sizeof(float) * (floats + ((depth * MOST_GROUPS * LANES + 15) & ~15)));
    if (!padded.values) return NO_MEMORY;
    Floats *panel = (Floats *)(padded.values + floats);
    const int status = conv->depthwise ? depthwise(c, conv, &padded) : direct(c, conv, &padded, panel);
    free(padded.values);
    return status;
}
