// A template bank. On row prefix sums, a horizontal run of a template costs two reads whatever its length.

// Row prefix sums of one plane, in a frame of zeros as wide as the templates reach. One work-group a row.
kernel void prefix_sums(const long height, const long width, const long down, const long across,
                        const long pitch, const long plane, IN(real) images, OUT(real) sums, OUT(real) peaks) {
    local real shared[GROUP];
    const long row = GROUP_ID - down, filled = row >= 0 && row < height ? width : 0;
    global real *line = sums + GROUP_ID * pitch;
    real peak = 0;
    const real sum = running_sum(shared, filled, images + (plane * height + row) * filled, line + across + 1, &peak);
    peaks[get_global_id(0)] = sum == sum ? peak : sum;
    for (long i = get_local_id(0); i <= across; i += GROUP) line[i] = 0;
    for (long i = across + 1 + filled + get_local_id(0); i < pitch; i += GROUP) line[i] = sum;
}

#define EACH_LANE _Pragma("unroll") for (int l = 0; l < LANES; ++l)
#define EACH_PIXEL for (int l = 0; l < LANES && column + l < width; ++l)
#define SIZES const long height, const long width, const long pitch
#define RUNS IN(int) offsets, IN(long) ends, IN(real) weights, IN(real) sums

// A work-item has a strip of LANES pixels in one row.
#define FIND_STRIP                                                        \
    const long row = get_global_id(1), column = get_global_id(0) * LANES; \
    const long pixel = row * width + column;                              \
    if (column >= width) return

// The sum under template k, at each pixel of the strip.
#define UNDER_TEMPLATE(k)                                                     \
    real under[LANES];                                                        \
    EACH_LANE under[l] = 0;                                                   \
    STEP_BY_STEP for (int r = offsets[k]; r < offsets[k + 1]; ++r) {          \
        global const real *left = sums + row * pitch + column + ends[2 * r];  \
        global const real *right = sums + row * pitch + column + ends[2 * r + 1]; \
        const real weight = weights[r];                                       \
        EACH_LANE under[l] += weight * (right[l] - left[l]);                  \
    }

// Adds plane k of x, painted with its template, to the image. The runs arrive mirrored.
kernel void paint(SIZES, const long k, RUNS, OUT(real) image) {
    FIND_STRIP;
    UNDER_TEMPLATE(k)
    EACH_PIXEL image[pixel + l] = under[l] + (k ? image[pixel + l] : 0);
}

kernel void correlate(SIZES, const long count, RUNS, OUT(real) scores) {
    FIND_STRIP;
    for (long k = 0; k < count; ++k) {
        UNDER_TEMPLATE(k)
        EACH_PIXEL scores[k * height * width + pixel + l] = under[l];
    }
}
