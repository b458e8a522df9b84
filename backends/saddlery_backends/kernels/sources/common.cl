// Precedes every program. DOUBLE, GROUP and LANES are defined by device.py.
// A launch may be cut into parts, so kernels use get_global_id, get_local_id and GROUP_ID, and no other such function.

#if DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#define REAL(digits) (digits)
#define COMPILER_SQRT __builtin_sqrt
#else
typedef float real;
#define REAL(digits) (digits##f)
#define COMPILER_SQRT __builtin_sqrtf
#endif

#define IN(type) global const type *restrict
#define OUT(type) global type *restrict
#define INLINE static inline __attribute__((always_inline))
#define GROUP_ID ((long)get_global_id(0) / GROUP)

// Unlike fmax and fmin these pass NaN on, and they vectorise on CPUs.
#define LARGER(a, b) ((((a) > (b)) | ((a) != (a))) ? (a) : (b))
#define SMALLER(a, b) ((((a) < (b)) | ((a) != (a))) ? (a) : (b))

// PoCL does not inline its sqrt, and may not reorder a sum. Either keeps a whole loop from vectorising.
// STEP_BY_STEP marks a loop whose body is vectors already. With AVX-512 clang would gather across its steps instead,
// which takes eight times as long.
#if GROUP == 1 && __clang_major__ >= 12
#define SQRT COMPILER_SQRT
#define IN_ANY_ORDER _Pragma("clang fp reassociate(on)")
#define STEP_BY_STEP _Pragma("clang loop vectorize(disable) interleave(disable)")
#else
#define SQRT sqrt
#define IN_ANY_ORDER
#define STEP_BY_STEP
#endif

// Where the stretch of work-item `item` begins, when a group shares out [start, stop) in order.
#define SHARE(start, stop, item) ((start) + ((long)(stop) - (start)) * (long)(item) / GROUP)

INLINE real range_sum(IN(real) values, const long start, const long stop) {
    real total = 0;
    for (long i = start; i < stop; ++i) total += values[i];
    return total;
}

// One step of a running sum along a line, of which the group reads a tile at a time. It gives `*sum` plus the `own` of
// all earlier work-items, and then adds everyone's to `*sum`. Every work-item of the group must call it.
#define DEFINE_SCAN(name, type)                                              \
    INLINE type name(local type *shared, const type own, type *sum) {        \
        const type before = *sum;                                            \
        if (GROUP == 1) {                                                    \
            *sum += own;                                                     \
            return before;                                                   \
        }                                                                    \
        const int item = get_local_id(0);                                    \
        barrier(CLK_LOCAL_MEM_FENCE);                                        \
        shared[item] = own;                                                  \
        barrier(CLK_LOCAL_MEM_FENCE);                                        \
        for (int reach = 1; reach < GROUP; reach *= 2) {                     \
            const type earlier = item >= reach ? shared[item - reach] : 0;   \
            barrier(CLK_LOCAL_MEM_FENCE);                                    \
            shared[item] += earlier;                                         \
            barrier(CLK_LOCAL_MEM_FENCE);                                    \
        }                                                                    \
        *sum += shared[GROUP - 1];                                           \
        return item ? before + shared[item - 1] : before;                    \
    }
DEFINE_SCAN(scan, real)
DEFINE_SCAN(scan_counts, int)

// The running sum of a line, which may be taken in place. A work-item takes two neighbours at a time, so that on a CPU
// each addition to the sum has time to finish. It gives the whole sum, and raises `*peak` to the largest size it read.
INLINE real running_sum(local real *shared, const long count, global const real *values, global real *sums,
                        real *peak) {
    real sum = 0;
    for (long tile = 0; tile < count; tile += 2 * GROUP) {
        const long i = tile + 2 * get_local_id(0);
        const real first = i < count ? values[i] : 0, second = i + 1 < count ? values[i + 1] : 0;
        const real before = scan(shared, first + second, &sum);
        if (i < count) sums[i] = before + first;
        if (i + 1 < count) sums[i + 1] = before + (first + second);
        const real size = fabs(first) > fabs(second) ? fabs(first) : fabs(second);
        *peak = size > *peak ? size : *peak;
    }
    return sum;
}
