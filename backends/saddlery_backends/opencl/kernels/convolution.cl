// Correlates each image of a batch with a kernel of odd sides. A work-group takes a stretch of one row, and adds one
// tap's product at a time, so that each loop is long and has no test for the edges.

kernel void correlate(const long height, const long width, const long chunk, const long down, const long across,
                      IN(real) taps, IN(real) x, OUT(real) result) {
    const long line = get_global_id(1), row = line % height, item = get_local_id(0);
    const long first = get_group_id(0) * chunk, stop = SMALLER(first + chunk, width);
    global real *restrict total = result + line * width;
    for (long column = first + item; column < stop; column += GROUP) total[column] = 0;
    for (long i = LARGER(-down, -row); i <= down && row + i < height; ++i) {
        for (long j = -across; j <= across; ++j) {
            const real tap = taps[(i + down) * (2 * across + 1) + j + across];
            if (tap == 0) continue;
            const long at = (line + i) * width + j, end = SMALLER(stop, width - j);
            const long skipped = LARGER(-j - first - item + GROUP - 1, 0) / GROUP;  // keeps each item on its own columns
            for (long column = first + item + skipped * GROUP; column < end; column += GROUP)
                total[column] += tap * x[at + column];
        }
    }
}
