// Some columns of a template bank. placements.py describes the tables.

#define TABLES                                                                                                 \
    const long height, const long width, const long down, IN(int) by_row, IN(int) spans, IN(real) weights,     \
        IN(int) firsts, IN(int) placed

// Does `work` for each run `r` that column `j` lays on the line, over the pixels from `start` up to `stop`.
#define FOR_EACH_RUN(work)                                                                                     \
    for (long p = firsts[line < down ? 0 : line - down]; p < firsts[SMALLER(line + down + 1, height)]; ++p) { \
        const int column = placed[4 * p + 2], j = placed[4 * p + 3];                                           \
        const long at = placed[4 * p] * (2 * down + 2) + down + line - placed[4 * p + 1];                      \
        for (int r = by_row[at]; r < by_row[at + 1]; ++r) {                                                    \
            const int start = CLIPPED(column + spans[2 * r]), stop = CLIPPED(column + spans[2 * r + 1]);       \
            work                                                                                               \
        }                                                                                                      \
    }
#define CLIPPED(column) ((column) < 0 ? 0 : (column) > width ? width : (column))

// K x on the pixels: a jump at both ends of each run, and then the running sum. One work-group a line.
kernel void paint_pixels(TABLES, IN(real) x, global real *image) {
    local real shared[GROUP];
    const long line = get_group_id(0), item = get_local_id(0);
    global real *pixels = image + line * width;
    for (long i = item; i < width; i += GROUP) pixels[i] = 0;
    if (GROUP > 1) barrier(CLK_GLOBAL_MEM_FENCE);
    if (item == 0) {
        FOR_EACH_RUN(if (start < width) pixels[start] += weights[r] * x[j];
                     if (stop < width) pixels[stop] -= weights[r] * x[j];)
    }
    if (GROUP > 1) barrier(CLK_GLOBAL_MEM_FENCE);
    const long first = SHARE(0, width, item), last = SHARE(0, width, item + 1);
    real sum = 0;
    if (GROUP > 1)
        for (long i = first; i < last; ++i) sum += pixels[i];
    sum = sum_of_earlier(shared, sum);
    for (long i = first; i < last; ++i) pixels[i] = sum += pixels[i];
}

// Kᵀv from the bank's prefix sums of v. One work-item a column.
kernel void under_placements(const long count, const long pitch, IN(int) placed, IN(int) offsets, IN(long) ends,
                             IN(real) weights, IN(real) sums, OUT(real) scores) {
    const long p = get_global_id(0);
    if (p >= count) return;
    global const real *here = sums + placed[4 * p + 1] * pitch + placed[4 * p + 2];
    real under = 0;
    for (int r = offsets[placed[4 * p]]; r < offsets[placed[4 * p] + 1]; ++r)
        under += weights[r] * (here[ends[2 * r + 1]] - here[ends[2 * r]]);
    scores[placed[4 * p + 3]] = under;
}

// Merging. A segment begins wherever a run begins or ends, and at both ends of a line, so the last one of each line
// is empty. It has a jump for each such run, and one of zero at an end of the line. One work-item a line.

// The jumps at each pixel, and the segments and jumps of each line.
kernel void count_jumps(TABLES, OUT(int) marks, OUT(long) counts) {
    const long line = get_global_id(0);
    if (line >= height) return;
    global int *at_pixel = marks + line * (width + 1);
    for (long i = 0; i <= width; ++i) at_pixel[i] = (i == 0) | (i == width);
    FOR_EACH_RUN(++at_pixel[start]; ++at_pixel[stop];)
    int segments = 0;
    long jumps = 0;
    for (long i = 0; i <= width; ++i) segments += at_pixel[i] > 0, jumps += at_pixel[i];
    counts[2 * line] = segments;
    counts[2 * line + 1] = jumps;
}

// Turns `marks` into each pixel's segment, and lists the jumps by segment and the runs' ends by column.
// A jump's `owner` is twice its column, plus 1 if it is the first of its segment.
kernel void list_jumps(TABLES, IN(int) lines, IN(int) shifts, global int *marks, global int *edges,
                       global int *offsets, global int *owners, OUT(real) jumps, OUT(int) ends) {
    const long line = get_global_id(0);
    if (line >= height) return;
    global int *segment_of = marks + line * (width + 1);
    const int first = lines[2 * line];
    int next = first, filled = lines[2 * line + 1];
    for (long i = 0; i <= width; ++i) {
        const int count = segment_of[i];
        edges[next] = line * width + i;
        offsets[next] = filled += count;
        next += count > 0;
        segment_of[i] = next - 1;
    }
    if (line == height - 1) edges[next] = height * width, offsets[next] = filled;

#define PUT(segment, j, size) { const int e = --offsets[segment]; owners[e] = 2 * (j); jumps[e] = size; }
    PUT(first, 0, 0)
    PUT(next - 1, 0, 0)
    FOR_EACH_RUN(const long own = shifts[j] + r;
                 ends[2 * own] = segment_of[start];
                 ends[2 * own + 1] = segment_of[stop];
                 PUT(segment_of[start], j, weights[r])
                 PUT(segment_of[stop], j, -weights[r]))
    for (int s = first; s < next; ++s) owners[offsets[s]] |= 1;
}

// One work-group a line.
kernel void suffix_sums(IN(int) lines, IN(real) v, OUT(real) sums) {
    local real shared[GROUP];
    sum_from_the_end(shared, lines[2 * get_group_id(0)], lines[2 * get_group_id(0) + 2], v, sums);
}
