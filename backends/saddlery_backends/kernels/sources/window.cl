// The adjoint of WindowDifferences: what flows into each pixel, less what flows out. A work-group takes a stretch of one
// row and one offset at a time, so that each loop is long and has no test for the edges.

// Adds `sign` times the flows at `at` + column, for the work-item's own columns from `begin` to `end`.
INLINE void add_flows(global real *restrict total, IN(real) v, const long at, const real sign, const long own,
                      const long begin, const long end) {
    for (long column = own + LARGER(begin - own + GROUP - 1, 0) / GROUP * GROUP; column < end; column += GROUP)
        total[column] += sign * v[at + column];
}

kernel void inflow(const long height, const long width, const long chunk, const long count, IN(int) offsets,
                   IN(real) v, OUT(real) result) {
    const long line = get_global_id(1), row = line % height, first = GROUP_ID * chunk;
    const long own = first + get_local_id(0), stop = SMALLER(first + chunk, width);
    global real *restrict total = result + line * width;
    for (long column = own; column < stop; column += GROUP) total[column] = 0;
    for (long k = 0; k < count; ++k) {
        const long down = offsets[2 * k], across = offsets[2 * k + 1];
        if (0 <= row + down && row + down < height)
            add_flows(total, v, (line * count + k) * width, -1, own, -across, SMALLER(stop, width - across));
        if (0 <= row - down && row - down < height)
            add_flows(total, v, ((line - down) * count + k) * width - across, 1, own, across,
                      SMALLER(stop, width + across));
    }
}
