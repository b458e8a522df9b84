// Correlates each image of a batch with a kernel of odd sides. A work-item takes LANES neighbouring pixels.

kernel void correlate(const long height, const long width, const long down, const long across, IN(real) taps,
                      IN(real) x, OUT(real) result) {
    const long first = get_global_id(0) * LANES, line = get_global_id(1), row = line % height;
    if (first >= width) return;
    real total[LANES];
    for (int lane = 0; lane < LANES; ++lane) total[lane] = 0;
    for (long i = row < down ? -row : -down; i <= down && row + i < height; ++i) {
        for (long j = -across; j <= across; ++j) {
            const real tap = taps[(i + down) * (2 * across + 1) + j + across];
            const long column = first + j, at = (line + i) * width + column;
            if (tap == 0) continue;
            if (column >= 0 && column + LANES <= width) {
                for (int lane = 0; lane < LANES; ++lane) total[lane] += tap * x[at + lane];
            } else {
                for (int lane = 0; lane < LANES; ++lane)
                    total[lane] += column + lane >= 0 && column + lane < width ? tap * x[at + lane] : 0;
            }
        }
    }
    for (int lane = 0; lane < LANES; ++lane)
        if (first + lane < width) result[line * width + first + lane] = total[lane];
}
