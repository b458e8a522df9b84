// Prices all columns of a template bank, tile by tile, and spends little on those that cannot help.
//
// A tile with too little negative v within reach is skipped. In the others, sums on 16-bit prefix sums screen each
// column, and only those that may gain are summed in full precision. A 32-bit word holds the prefix sums of two rows
// that are a cell apart, so one addition serves both. The halves wrap around, but a template's sum fits.

#define PIXELS (GROUP == 1 ? 64 : 4) // of a row, for each work-item. They are GROUP apart.
#define TOGETHER (GROUP == 1 ? 8 : 1) // summed in full precision at once
#define EACH(l, count) _Pragma("unroll") for (int l = 0; l < count; ++l)
#define TOP_BITS 0x80008000u

// To the nearest integer, plus a constant that makes it positive and that cancels in every difference.
#define QUANTISED(sum) ((uint)(int)(scale * (sum) + REAL(4194304.5)))

// One work-group a row.
kernel void quantise(const long rows, const long pitch, const long side, const real scale, IN(real) sums,
                     OUT(uint) packed) {
    const long row = GROUP_ID, below = SMALLER(row + side, rows - 1);
    for (long i = get_local_id(0); i < pitch; i += GROUP)
        packed[row * pitch + i] = QUANTISED(sums[row * pitch + i]) + (QUANTISED(sums[below * pitch + i]) << 16);
}

// Whether the negative v in a window may add up to less than `least`. Every work-item of the group must call it.
INLINE bool may_fall_below(const real least, IN(real) v, const long width, const long top, const long bottom,
                           const long left, const long right, local int *counted) {
    real own = 0;
    for (long row = top; row < bottom && own * GROUP >= least; ++row)
        for (long i = row * width + left + get_local_id(0); i < row * width + right; i += GROUP) {
            IN_ANY_ORDER own += v[i] >= 0 ? 0 : v[i];
        }
    int found = 0;
    scan_counts(counted, !(own * GROUP >= least), &found);
    return found;
}

// `held` is sorted, and ends with a number above every column.
INLINE bool is_held(const long column, IN(long) held, const long count) {
    long first = 0;
    for (long last = count - 1; first < last;) {
        const long middle = (first + last) / 2;
        if (held[middle] < column) first = middle + 1;
        else last = middle;
    }
    return held[first] == column;
}

// A tile is two rows of cells, GROUP * PIXELS wide. `totals` gets each work-item's gain. `bests` and `winners` get,
// for each row of cells and each column of pixels, the best column that is not held.
// A half of a word that starts at `bias` loses its top bit if its column may gain. A `bias` of 0 means no screen.
kernel void price(const long height, const long width, const long pitch, const long down, const long across,
                  const long side, const long count, const real cost, const real least, const long bias,
                  IN(int) offsets, IN(long) ends, IN(real) weights, IN(real) v, IN(real) sums, IN(uint) packed,
                  const long held_count, IN(long) held, OUT(real) totals, OUT(real) bests, OUT(long) winners) {
    local int counted[GROUP];
    const long cell_row = 2 * get_global_id(1), top = cell_row * side, left = GROUP_ID * GROUP * PIXELS;
    const long first = left + get_local_id(0), right = SMALLER(left + GROUP * PIXELS, width);
    for (long cells = cell_row; cells < cell_row + 2 && cells * side < height; ++cells)
        for (long column = first; column < right; column += GROUP) bests[cells * width + column] = 0;
    const bool may_gain =
        may_fall_below(least, v, width, LARGER(top - down, 0), SMALLER(top + 2 * side + down, height),
                       LARGER(left - across, 0), SMALLER(right + across, width), counted);

    real total = 0;
    for (long upper = top; may_gain && upper < top + side && upper < height; ++upper)
        for (long k = 0; k < count; ++k) {
            uint screen[PIXELS], clear = TOP_BITS;
            EACH(l, PIXELS) screen[l] = bias * 0x10001;
            STEP_BY_STEP for (int r = offsets[k], stop = bias ? offsets[k + 1] : 0; r < stop; ++r) {
                global const uint *from = packed + upper * pitch + first + ends[2 * r];
                global const uint *to = packed + upper * pitch + first + ends[2 * r + 1];
                EACH(l, PIXELS) screen[l] += to[l * GROUP] - from[l * GROUP];
            }
            EACH(l, PIXELS) clear &= screen[l];
            if (clear == TOP_BITS) continue;

            uint kept[PIXELS]; // a copy that may be indexed freely, so that `screen` stays in registers
            EACH(l, PIXELS) kept[l] = screen[l];
            for (int lower = 0; lower < 2 && upper + lower * side < height; ++lower)
                for (int lane = 0; lane < PIXELS && first + lane * GROUP < width; lane += TOGETHER) {
                    uint bit = 0x8000u << 16 * lower;
                    EACH(l, TOGETHER) bit &= kept[lane + l];
                    if (bit) continue;

                    const long row = upper + lower * side, column = first + lane * GROUP;
                    real under[TOGETHER];
                    EACH(l, TOGETHER) under[l] = 0;
                    STEP_BY_STEP for (int r = offsets[k]; r < offsets[k + 1]; ++r) {
                        global const real *from = sums + row * pitch + column + ends[2 * r];
                        global const real *to = sums + row * pitch + column + ends[2 * r + 1];
                        const real weight = weights[r];
                        EACH(l, TOGETHER) under[l] += weight * (to[l] - from[l]);
                    }
                    real gains[TOGETHER];
                    EACH(l, TOGETHER) gains[l] = -cost < under[l] ? 0 : -cost - under[l];
                    for (int l = 0; l < TOGETHER && column + l < width; ++l) {
                        const long slot = (cell_row + lower) * width + column + l;
                        const long flat = (k * height + row) * width + column + l;
                        total += gains[l];
                        if (gains[l] > bests[slot] && !is_held(flat, held, held_count))
                            bests[slot] = gains[l], winners[slot] = flat;
                    }
                }
        }
    const long tiles = (width + GROUP * PIXELS - 1) / (GROUP * PIXELS);
    totals[get_global_id(1) * tiles * GROUP + get_global_id(0)] = total;
}

// One work-item a cell.
kernel void best_in_cells(const long width, const long side, IN(real) bests, IN(long) winners, OUT(real) gains,
                          OUT(long) columns) {
    const long across = (width + side - 1) / side, row = get_global_id(1);
    const long first = GROUP_ID * GROUP * PIXELS + get_local_id(0);
    for (long cell = first; cell < across && cell < first + GROUP * PIXELS; cell += GROUP) {
        // Intel's compiler for GPUs crashes on a loop whose index is the slot itself.
        const long from = row * width + cell * side, count = SMALLER(side, width - cell * side);
        long best = from;
        for (long k = 1; k < count; ++k) best = bests[from + k] > bests[best] ? from + k : best;
        gains[row * across + cell] = bests[best];
        columns[row * across + cell] = winners[best];
    }
}
