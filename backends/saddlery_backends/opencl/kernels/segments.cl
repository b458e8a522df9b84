// One line of a merged working set, from segment `begin` up to `end`. Every work-item of the group must call these,
// and each takes a stretch. placements.cl makes the tables.

// K x: the running sum of the jumps.
INLINE void paint_line(local real *shared, const long begin, const long end, IN(int) offsets, IN(int) owners,
                       IN(real) jumps, IN(real) x, OUT(real) painted) {
    const long item = get_local_id(0), start = SHARE(begin, end, item), stop = SHARE(begin, end, item + 1);
    const long last = offsets[stop];
    real sum = 0;
    long e = offsets[start], s = start - 1;
    for (; e + 1 < last; e += 2) { // two at a time, so that each addition to the sum has time to finish
        const uint first = owners[e], second = owners[e + 1];
        const real jump = jumps[e] * x[first >> 1], both = jump + jumps[e + 1] * x[second >> 1];
        painted[s += first & 1] = sum + jump;
        painted[s += second & 1] = sum += both;
    }
    if (e < last) painted[stop - 1] = sum += jumps[e] * x[owners[e] >> 1];
    const real earlier = sum_of_earlier(shared, sum);
    if (GROUP > 1)
        for (long s = start; s < stop; ++s) painted[s] += earlier;
}

// The adjoint of a running sum. The first work-item takes the end of the line.
INLINE void sum_from_the_end(local real *shared, const long begin, const long end, IN(real) v, OUT(real) sums) {
    const long item = GROUP - 1 - get_local_id(0), start = SHARE(begin, end, item), stop = SHARE(begin, end, item + 1);
    real sum = sum_of_earlier(shared, range_sum(v, start, stop));
    long s = stop - 1;
    for (; s > start; s -= 2) {
        const real first = v[s], both = first + v[s - 1];
        sums[s] = sum + first;
        sums[s - 1] = sum += both;
    }
    if (s == start) sums[s] = sum + v[s];
}
