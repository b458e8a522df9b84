// Correlates each image of a batch with a kernel of odd sides. A work-group takes a stretch of one row, and a work-item
// strips of LANES pixels, whose sums stay in registers. Only strips at the two ends of a row test for the edges.

// A loop that is not unrolled, since only then do the tests at an edge become masked loads.
#if LANES > 1
#define IN_VECTORS _Pragma("clang loop vectorize(enable) interleave_count(8) unroll(disable)")
#else
#define IN_VECTORS
#endif
#define EACH_LANE IN_VECTORS for (int l = 0; l < LANES; ++l)

#define ALWAYS(j) true
#define TESTED(j) ((ulong)(column + (j) + l) < (ulong)width)
#define STRIP(is_inside)                                                                                     \
    {                                                                                                        \
        real total[LANES];                                                                                   \
        EACH_LANE total[l] = 0;                                                                              \
        for (long i = LARGER(-down, -row); i <= down && row + i < height; ++i)                               \
            for (long j = -across; j <= across; ++j) {                                                       \
                const real tap = taps[(i + down) * (2 * across + 1) + j + across];                           \
                if (tap != 0) EACH_LANE total[l] += tap * (is_inside(j) ? x[pixel + i * width + j + l] : 0); \
            }                                                                                                \
        EACH_LANE if (is_inside(0)) result[pixel + l] = total[l];                                            \
    }

kernel void correlate(const long height, const long width, const long chunk, const long down, const long across,
                      IN(real) taps, IN(real) x, OUT(real) result) {
    const long line = get_global_id(1), row = line % height;
    const long first = GROUP_ID * chunk, stop = SMALLER(first + chunk, width);
    for (long column = first + get_local_id(0) * LANES; column < stop; column += GROUP * LANES) {
        const long pixel = line * width + column;
        if (across <= column && column + LANES + across <= width) STRIP(ALWAYS) else STRIP(TESTED)
    }
}
