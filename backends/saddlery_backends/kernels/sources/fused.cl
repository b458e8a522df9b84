// The frame of a traced formula. fusion.py defines HAS_MARGIN and fills in the marks.

// One row of a sparse matrix times x. Four sums hide the latency of addition.
INLINE real row_product(IN(long) offsets, IN(int) columns, IN(real) entries, IN(real) x, const long row) {
    real a = 0, b = 0, c = 0, d = 0;
    long e = offsets[row];
    const long stop = offsets[row + 1];
    for (; e + 3 < stop; e += 4) {
        a += entries[e] * x[columns[e]];
        b += entries[e + 1] * x[columns[e + 1]];
        c += entries[e + 2] * x[columns[e + 2]];
        d += entries[e + 3] * x[columns[e + 3]];
    }
    for (; e < stop; ++e) a += entries[e] * x[columns[e]];
    return (a + b) + (c + d);
}

// One row of a dense matrix times x. It is stored by rows if work-items are alone, and otherwise by columns.
INLINE real dense_product(IN(real) entries, IN(real) x, const long height, const long width, const long row) {
    real total = 0;
    for (long e = 0; e < width; ++e) {
        IN_ANY_ORDER total += entries[GROUP == 1 ? row * width + e : e * height + row] * x[e];
    }
    return total;
}

// One element of Kᵀv for merged placements, from the suffix sums of v.
INLINE real under_runs(IN(int) starts, IN(int) shifts, IN(int) ends, IN(real) weights, IN(real) sums, const long j) {
    global const uint *end = (global const uint *)ends + 2 * (long)starts[j];
    global const real *weight = weights + (starts[j] - shifts[j]);
    real a = 0, b = 0;
    long left = starts[j + 1] - starts[j];
    for (; left > 1; left -= 2, end += 4, weight += 2) {
        a += weight[0] * (sums[end[0]] - sums[end[1]]);
        b += weight[1] * (sums[end[2]] - sums[end[3]]);
    }
    return a + b + (left ? weight[0] * (sums[end[0]] - sums[end[1]]) : 0);
}

// One element of WindowDifferences. `row` counts the image's lines, and within each of them the `count` offsets.
INLINE real window_difference(global const real *x, global const int *offsets, const long height, const long width,
                              const long count, const long row, const long column, const bool is_inner) {
    const long line = row / count, down = offsets[row % count * 2], across = offsets[row % count * 2 + 1];
    const long step = (ulong)(line % height + down) < (ulong)height ? down * width + across : 0;
    global const real *here = x + line * width + column;
    return is_inner || (ulong)(column + across) < (ulong)width ? here[step] - here[0] : 0;
}

// Adds up the group's totals and stores one number for the group, among those of result `r`.
#define STORE_SUM(total, partial, r)                                                                         \
    shared[item] = total;                                                                                    \
    for (int reach = GROUP / 2; reach > 0; reach /= 2) {                                                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                        \
        if (item < reach) shared[item] += shared[item + reach];                                              \
    }                                                                                                        \
    if (item == 0) partial[(r * (n / width) + row) * ((width + chunk - 1) / chunk) + GROUP_ID] = shared[0];  \
    if (GROUP > 1) barrier(CLK_LOCAL_MEM_FENCE)

// Only sites within `margin` of a row's ends have neighbours outside it. A CPU takes the others in a loop of their own,
// where `is_inner` does away with the tests, and so with masked loads, which are slow or missing.
kernel void fused(const long n, const long width, const long chunk, const long margin, /* PARAMETERS */) {
    const int item = get_local_id(0);
    const long row = get_global_id(1);
    long first = GROUP_ID * chunk, stop = first + chunk < width ? first + chunk : width;
    /* BEFORE */
#if GROUP == 1 && HAS_MARGIN
    const long left = SMALLER(LARGER(first, margin), stop), right = LARGER(SMALLER(stop, width - margin), left);
    for (long column = left; column < right; ++column) {
        const long i = row * width + column;
        const bool is_inner = true;
        /* BODY */
    }
#pragma clang loop vectorize(disable) unroll(disable)
    for (long k = first; k < stop - (right - left); ++k) {
        const long column = k < left ? k : k + right - left;
#else
    for (long column = first + item; column < stop; column += GROUP) {
#endif
        const long i = row * width + column;
        const bool is_inner = false;
        /* BODY */
    }
    /* AFTER */
}
