// Some columns of a template bank. placements.py describes the tables.

#define TABLES                                                                                                   \
    const long height, const long width, const long down, const long across, IN(int) by_row, IN(int) spans,      \
        IN(real) weights, IN(int) firsts, IN(int) placed

#define WAIT if (GROUP > 1) barrier(CLK_GLOBAL_MEM_FENCE)

// Among the placements of one row, from `p` up to `stop`, the first that is not to the left of `column`.
INLINE long first_from(IN(int) placed, const long column, long p, long stop) {
    while (p < stop) {
        const long middle = (p + stop) / 2;
        if (placed[4 * middle + 2] < column) p = middle + 1;
        else stop = middle;
    }
    return p;
}

// Does `work` at each end of each run `r` that column `j` lays on the line. `side` is 0 where the run begins and 1
// where it stops, and `pixel` is in [0, width]. A work-item owns a stretch of the pixels, and looks in each row only at
// the placements that reach it. So no two touch one pixel, and the order at a pixel is the same for any GROUP.
#define FOR_EACH_END(work)                                                                                       \
    const long left = SHARE(0, width + 1, get_local_id(0)), right = SHARE(0, width + 1, get_local_id(0) + 1);    \
    const long top = LARGER(line - down, 0), bottom = SMALLER(line + down + 1, height);                          \
    for (long row = top, rows = GROUP == 1 ? bottom - top : 1; row < bottom && left < right; row += rows) {      \
        const long row_end = firsts[row + rows];                                                                 \
        long p = GROUP == 1 ? firsts[row] : first_from(placed, left - across - 1, firsts[row], row_end);         \
        for (; p < row_end && (GROUP == 1 || placed[4 * p + 2] < right + across); ++p) {                         \
            const int column = placed[4 * p + 2], j = placed[4 * p + 3];                                         \
            const long at = placed[4 * p] * (2 * down + 2) + down + line - placed[4 * p + 1];                    \
            for (int r = by_row[at]; r < by_row[at + 1]; ++r)                                                    \
                _Pragma("unroll") for (int side = 0; side < 2; ++side) {                                         \
                    const int end = column + spans[2 * r + side], pixel = SMALLER(LARGER(end, 0), (int)width);   \
                    if (GROUP == 1 || (left <= pixel && pixel < right)) { work }                                 \
                }                                                                                                \
        }                                                                                                        \
    }
#define JUMP (side ? -weights[r] : weights[r])

// K x on the pixels: a jump at both ends of each run, and then the running sum. One work-group a line.
kernel void paint_pixels(TABLES, IN(real) x, global real *image) {
    local real shared[GROUP];
    const long line = GROUP_ID;
    global real *pixels = image + line * width;
    for (long i = get_local_id(0); i < width; i += GROUP) pixels[i] = 0;
    WAIT;
    FOR_EACH_END(if (pixel < width) pixels[pixel] += JUMP * x[j];)
    WAIT;
    real peak = 0;
    running_sum(shared, width, pixels, pixels, &peak);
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
// is empty. It has a jump for each such run, and one of zero at an end of the line. One work-group a line.

// The jumps at each pixel, and the segments and jumps of each line.
kernel void count_jumps(TABLES, global int *marks, OUT(long) counts) {
    local int counted[GROUP];
    const long line = GROUP_ID, item = get_local_id(0);
    global int *at_pixel = marks + line * (width + 1);
    for (long i = item; i <= width; i += GROUP) at_pixel[i] = (i == 0) | (i == width);
    WAIT;
    FOR_EACH_END(++at_pixel[pixel];)
    WAIT;
    int own_segments = 0, segments = 0, low = 0, high = 0;
    long own_jumps = 0;
    for (long i = item; i <= width; i += GROUP) own_segments += at_pixel[i] > 0, own_jumps += at_pixel[i];
    scan_counts(counted, own_segments, &segments);
    scan_counts(counted, own_jumps & 0xFFFF, &low); // in two parts, as the host has yet to see whether they fit an int
    scan_counts(counted, own_jumps >> 16, &high);
    if (item == 0) counts[2 * line] = segments, counts[2 * line + 1] = ((long)high << 16) + low;
}

// Turns `marks` into each pixel's segment, and lists the jumps by segment and the runs' ends by column.
// A jump's `owner` is twice its column, plus 1 if it is the first of its segment.
kernel void list_jumps(TABLES, IN(int) lines, IN(int) shifts, global int *marks, global int *edges,
                       global int *offsets, global int *owners, OUT(real) jumps, OUT(int) ends) {
    local int counted[GROUP];
    const long line = GROUP_ID, item = get_local_id(0);
    global int *segment_of = marks + line * (width + 1);
    const int first = lines[2 * line];
    int next = first, filled = lines[2 * line + 1];
    for (long tile = 0; tile <= width; tile += GROUP) {
        const long i = tile + item;
        const int count = i <= width ? segment_of[i] : 0;
        const int s = scan_counts(counted, count > 0, &next), before = scan_counts(counted, count, &filled);
        if (GROUP == 1 || count) edges[s] = line * width + i, offsets[s] = before + count;
        if (i <= width) segment_of[i] = s - !count;
    }
    if (line == height - 1 && item == 0) edges[next] = height * width, offsets[next] = filled;
    WAIT;

#define PUT(segment, j, size) { const int e = --offsets[segment]; owners[e] = 2 * (j); jumps[e] = size; }
    if (item == 0) {
        PUT(first, 0, 0)
        PUT(next - 1, 0, 0)
    }
    WAIT;
    FOR_EACH_END(const int s = ends[2 * ((long)shifts[j] + r) + side] = segment_of[pixel]; PUT(s, j, JUMP))
    WAIT;
    for (long s = first + item; s < next; s += GROUP) owners[offsets[s]] |= 1;
}

// One work-group a line.
kernel void suffix_sums(IN(int) lines, IN(real) v, OUT(real) sums) {
    local real shared[GROUP];
    sum_from_the_end(shared, lines[2 * GROUP_ID], lines[2 * GROUP_ID + 2], v, sums);
}
