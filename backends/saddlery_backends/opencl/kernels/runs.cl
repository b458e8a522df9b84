// The working set's operator. One work-group takes one line, and each work-item a stretch of its rows.

// K x: the running sum of the jumps, read off after each row's last jump.
kernel void paint_runs(IN(int) lines, IN(long) offsets, IN(int) columns, IN(real) jumps, IN(real) x,
                       OUT(real) running, OUT(real) painted) {
    local real shared[GROUP];
    const int line = get_group_id(0), item = get_local_id(0);
    const long start = SHARE(lines[line], lines[line + 1], item);
    const long stop = SHARE(lines[line], lines[line + 1], item + 1);
    const long first = offsets[start], last = offsets[stop];
    real sum = 0;
    for (long e = first; e < last; ++e) {
        const real jump = jumps[e] * x[columns[e]];
        running[e] = sum += jump;
    }
    const real earlier = sum_of_earlier(shared, sum);
    for (long i = start; i < stop; ++i)
        painted[i] = earlier + (offsets[i + 1] > first ? running[offsets[i + 1] - 1] : 0);
}

// The adjoint of that running sum. The first work-item takes the end of the line.
kernel void suffix_sums(IN(int) lines, IN(real) v, OUT(real) sums) {
    local real shared[GROUP];
    const int line = get_group_id(0), item = GROUP - 1 - get_local_id(0);
    const long start = SHARE(lines[line], lines[line + 1], item);
    const long stop = SHARE(lines[line], lines[line + 1], item + 1);
    real sum = sum_of_earlier(shared, range_sum(v, start, stop));
    for (long i = stop - 1; i >= start; --i) sums[i] = sum += v[i];
}

// Writes each value over its segment. A work-group takes 256 segments.
kernel void repeat(const long count, IN(int) edges, IN(real) values, OUT(real) repeated) {
    const long first = get_group_id(0) * 256;
    for (long s = first + get_local_id(0); s < first + 256 && s < count; s += GROUP)
        for (long i = edges[s]; i < edges[s + 1]; ++i) repeated[i] = values[s];
}
