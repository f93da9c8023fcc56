/* Moving values between arrays and blocks. A block holds LANES channels of up to BLOCK pixels, pixel by pixel. */

#define BLOCK 96

enum Type { INT8, UINT8, INT16, INT32, FLOAT16, FLOAT32, FLOAT64 };
static const int SIZES[] = {1, 1, 2, 4, 2, 4, 8};

/* An array by row, column, plane and lane. Steps are in bytes. */
typedef struct {
    char *address; /* Null where `number` stands for every value. */
    double number;
    Count type, height, width, channels, lanes; /* A height of 0 means that all pixels have the same values. */
    Count row_step, pixel_step, plane_step;
} Cube;

static void copy_pieces(char *to, Count to_step, const char *from, Count from_step, Count size, Count count)
{
#define PIECES(n) _Pragma("GCC unroll 4") EACH memcpy(to + i * to_step, from + i * from_step, n); break
    if (size == to_step && size == from_step) size *= count, count = 1;
    switch (size) {
    case 3: PIECES(3);
    case 6: PIECES(6);
    case 8: PIECES(8);
    case 12: PIECES(12);
    case 16: PIECES(16);
    case 32: PIECES(32);
    case 64: PIECES(64);
    default: PIECES(size);
    }
}

/* Which values a block holds: pixels are counted row after row. */
typedef struct {
    Count pixel, pixels, channel;
} Part;

/* Copy a part of a cube into a block of the cube's own type, or back. Channels that the cube lacks read as zeros. */
static void transfer(const Cube *cube, Part part, char *block, int to_cube)
{
    const Count size = SIZES[cube->type], step = LANES * size, end = MIN(part.channel + LANES, cube->channels);
    const Count width = cube->row_step == cube->width * cube->pixel_step ? INT64_MAX : cube->width;
    if (!to_cube && end < part.channel + LANES) memset(block, 0, part.pixels * step);
    for (Count channel = part.channel, lanes; channel < end; channel += lanes) {
        const Count lane = channel % cube->lanes;
        char *row = cube->address + channel / cube->lanes * cube->plane_step + lane * size;
        row += part.pixel / width * cube->row_step;
        lanes = MIN(cube->lanes - lane, end - channel);
        for (Count done = 0, column = part.pixel % width, run; done < part.pixels; done += run, column = 0) {
            char *inside = block + done * step + (channel - part.channel) * size;
            char *outside = row + column * cube->pixel_step;
            run = MIN(width - column, part.pixels - done);
            if (to_cube) copy_pieces(outside, cube->pixel_step, inside, step, lanes * size, run);
            else copy_pieces(inside, step, outside, cube->pixel_step, lanes * size, run);
            row += cube->row_step;
        }
    }
}
