// A template bank. On row prefix sums, a horizontal run of a template costs two reads whatever its length.

// Row prefix sums of one plane, in a frame of zeros as wide as the templates reach. One work-group a row.
kernel void prefix_sums(const long height, const long width, const long down, const long across,
                        const long pitch, const long plane, IN(real) images, OUT(real) sums) {
    local real shared[GROUP];
    const long row = (long)get_group_id(0) - down, item = get_local_id(0);
    const long filled = row >= 0 && row < height ? width : 0;
    const long start = SHARE(0, filled, item), stop = SHARE(0, filled, item + 1);
    const long from = (plane * height + row) * width, to = get_group_id(0) * pitch;
    real sum = sum_of_earlier(shared, range_sum(images, from + start, from + stop));
    for (long i = start; i < stop; ++i) sums[to + across + 1 + i] = sum += images[from + i];
    if (item == 0)
        for (long i = 0; i <= across; ++i) sums[to + i] = 0;
    if (item == GROUP - 1)
        for (long i = across + 1 + filled; i < pitch; ++i) sums[to + i] = sum;
}

#define EACH_LANE _Pragma("unroll") for (int l = 0; l < LANES; ++l)
#define EACH_PIXEL for (int l = 0; l < LANES && column + l < width; ++l)
#define SIZES const long height, const long width, const long pitch
#define RUNS IN(int) offsets, IN(int) ends, IN(real) weights, IN(real) sums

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

// For each pixel: the total gain of its columns, and the best of those that are not held.
kernel void price(SIZES, const long count, RUNS, const real cost, const long held_count, IN(long) held,
                  OUT(real) totals, OUT(real) bests, OUT(int) winners) {
    FIND_STRIP;
    const long first_key = (row * ((width + LANES - 1) / LANES) + get_global_id(0)) * count * LANES;
    long next = 0;
    for (long last = held_count - 1; next < last;) {
        const long middle = (next + last) / 2;
        if (held[middle] < first_key) next = middle + 1;
        else last = middle;
    }
    real total[LANES], best[LANES], winner[LANES], gain[LANES];
    EACH_LANE total[l] = best[l] = winner[l] = 0;
    for (long k = 0; k < count; ++k) {
        UNDER_TEMPLATE(k)
        EACH_LANE {
            gain[l] = -cost < under[l] ? 0 : -cost - under[l];
            total[l] += gain[l];
        }
        for (; held[next] < first_key + (k + 1) * LANES; ++next) gain[held[next] % LANES] = 0;
        EACH_LANE {
            winner[l] = gain[l] > best[l] ? k : winner[l];
            best[l] = gain[l] > best[l] ? gain[l] : best[l];
        }
    }
    EACH_PIXEL {
        totals[pixel + l] = total[l];
        bests[pixel + l] = best[l];
        winners[pixel + l] = winner[l];
    }
}

// One work-item a cell. `per_cell` gets a plane of total gains and a plane of best gains.
kernel void best_in_cells(const long height, const long width, const long side, IN(real) totals,
                          IN(real) bests, IN(int) winners, OUT(real) per_cell, OUT(long) columns) {
    const long top = get_global_id(1) * side, left = get_global_id(0) * side;
    if (left >= width) return;
    long at = top * width + left;
    real total = 0, best = 0;
    for (long row = top; row < top + side && row < height; ++row)
        for (long column = left; column < left + side && column < width; ++column) {
            const long pixel = row * width + column;
            total += totals[pixel];
            if (bests[pixel] > best) best = bests[at = pixel];
        }
    const long across = (width + side - 1) / side, cell = get_global_id(1) * across + get_global_id(0);
    per_cell[cell] = total;
    per_cell[get_global_size(1) * across + cell] = best;
    columns[cell] = winners[at] * height * width + at;
}
