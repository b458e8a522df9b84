// A template bank. On row prefix sums, a horizontal run of a template costs two reads whatever its length.

// Row prefix sums of one plane, in a frame of zeros as wide as the templates reach. One work-group a row.
kernel void prefix_sums(const long height, const long width, const long down, const long across,
                        const long pitch, const long plane, IN(real) images, OUT(real) sums, OUT(real) peaks) {
    local real shared[GROUP];
    const long row = (long)get_group_id(0) - down, item = get_local_id(0);
    const long filled = row >= 0 && row < height ? width : 0;
    const long start = SHARE(0, filled, item), stop = SHARE(0, filled, item + 1);
    const long from = (plane * height + row) * width, to = get_group_id(0) * pitch;
    real sum = sum_of_earlier(shared, range_sum(images, from + start, from + stop));
    real peak = 0;
    for (long i = start; i < stop; ++i) {
        const real value = images[from + i], size = value < 0 ? -value : value;
        sums[to + across + 1 + i] = sum += value;
        peak = size > peak ? size : peak;
    }
    peaks[get_global_id(0)] = sum == sum ? peak : sum;
    if (item == 0)
        for (long i = 0; i <= across; ++i) sums[to + i] = 0;
    if (item == GROUP - 1)
        for (long i = across + 1 + filled; i < pitch; ++i) sums[to + i] = sum;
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
    for (int r = offsets[k]; r < offsets[k + 1]; ++r) {                       \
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
