// One line of a merged working set, from segment `begin` up to `end`. Every work-item of the group must call these.
// Each takes two neighbours of a tile, as in `running_sum`. placements.cl makes the tables.

// K x: the running sum of the jumps, of which a line has an even number. A segment's value is the sum after its last.
// A lone work-item stores the sum after every jump, which is quicker than to ask.
INLINE void paint_line(local real *shared, local int *counted, const long begin, const long end, IN(int) offsets,
                       IN(int) owners, IN(real) jumps, IN(real) x, OUT(real) painted) {
    const long last = offsets[end];
    real sum = 0;
    int segment = begin - 1;
    for (long tile = offsets[begin]; tile < last; tile += 2 * GROUP) {
        const long e = tile + 2 * get_local_id(0);
        const bool is_jump = e < last;
        const uint first = is_jump ? owners[e] : 0, second = is_jump ? owners[e + 1] : 0;
        const real jump = is_jump ? jumps[e] * x[first >> 1] : 0;
        const real both = is_jump ? jump + jumps[e + 1] * x[second >> 1] : 0;
        const real before = scan(shared, both, &sum);
        const uint s = scan_counts(counted, (first & 1) + (second & 1), &segment) + (first & 1);
        if (GROUP == 1 || second & 1) painted[s] = before + jump;
        if (GROUP == 1 || (is_jump && (e + 2 == last || owners[e + 2] & 1))) painted[s + (second & 1)] = before + both;
    }
}

// The adjoint of a running sum. The first work-item takes the end of the line.
INLINE void sum_from_the_end(local real *shared, const long begin, const long end, IN(real) v, OUT(real) sums) {
    real sum = 0;
    for (long tile = end - 1; tile >= begin; tile -= 2 * GROUP) {
        const long s = tile - 2 * (long)get_local_id(0);
        const real first = s >= begin ? v[s] : 0, both = first + (s > begin ? v[s - 1] : 0);
        const real after = scan(shared, both, &sum);
        if (s >= begin) sums[s] = after + first;
        if (s > begin) sums[s - 1] = after + both;
    }
}
