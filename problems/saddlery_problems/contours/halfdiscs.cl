// The half-disc distances of halfdiscs.py. `width` is a multiple of 16, and `planes` has a margin of `radius`.
// A work-item takes one pixel on a GPU. On a CPU it takes 8 vectors of 16 along a row, which prefetching rewards.

#if GROUP == 1
#define PIXELS 16
#define VECTORS 8
typedef float16 pixels;
typedef pixels unaligned __attribute__((aligned(4)));  // PoCL does not inline vload16
#else
#define PIXELS 1
#define VECTORS 1
typedef float pixels;
typedef float unaligned;
#endif

INLINE void add_bin(IN(float) centre, IN(int) offsets, IN(int) starts, private pixels *total) {
    pixels whole = 1e-6f, difference = 0.0f, passed[8];
#pragma unroll
    for (int sector = 0; sector < 16; ++sector) {
        const pixels before = difference;
#pragma nounroll
        for (int pair = starts[sector]; pair < starts[sector + 1]; ++pair) {
            const pixels one = *(global const unaligned *)(centre + offsets[pair]);
            const pixels opposite = *(global const unaligned *)(centre - offsets[pair]);
            whole += one + opposite;
            difference += one - opposite;
        }
        if (sector % 2 == 0) passed[sector / 2] = before + difference;
    }
    const pixels inverse = 1.0f / whole;
#pragma unroll
    for (int line = 0; line < 8; ++line)
        total[line] += (difference - passed[line]) * (difference - passed[line]) * inverse;
}

kernel void half_discs(const long bins, const long height, const long width, const long radius, IN(int) offsets,
                       IN(int) starts, IN(float) planes, OUT(float) result) {
    const long row = get_global_id(1), column = get_global_id(0) * PIXELS * VECTORS, pitch = width + 2 * radius;
    const long count = SMALLER((width - column) / PIXELS, VECTORS);
    pixels total[VECTORS][8];
    for (int k = 0; k < count; ++k)
        for (int line = 0; line < 8; ++line) total[k][line] = 0.0f;
    for (long bin = 0; bin < bins; ++bin) {
        const long at = (bin * (height + 2 * radius) + row + radius) * pitch + column + radius;
        for (int k = 0; k < count; ++k) add_bin(planes + at + k * PIXELS, offsets, starts, total[k]);
    }
    for (int k = 0; k < count; ++k)
        for (int line = 0; line < 8; ++line)
            *(global unaligned *)(result + (line * height + row) * width + column + k * PIXELS) = total[k][line];
}
