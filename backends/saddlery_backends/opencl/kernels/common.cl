// Precedes every program. DOUBLE, GROUP and LANES are defined by device.py.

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
#define INLINE inline __attribute__((always_inline))

// Unlike fmax and fmin these pass NaN on, and they vectorise on CPUs.
#define LARGER(a, b) ((((a) > (b)) | ((a) != (a))) ? (a) : (b))
#define SMALLER(a, b) ((((a) < (b)) | ((a) != (a))) ? (a) : (b))

// PoCL does not inline its sqrt, and may not reorder a sum. Either keeps a whole loop from vectorising.
#if GROUP == 1 && __clang_major__ >= 12
#define SQRT COMPILER_SQRT
#define IN_ANY_ORDER _Pragma("clang fp reassociate(on)")
#else
#define SQRT sqrt
#define IN_ANY_ORDER
#endif

// Where the stretch of work-item `item` begins, when a group shares out [start, stop) in order.
#define SHARE(start, stop, item) ((start) + ((long)(stop) - (start)) * (long)(item) / GROUP)

INLINE real range_sum(IN(real) values, const long start, const long stop) {
    real total = 0;
    for (long i = start; i < stop; ++i) total += values[i];
    return total;
}

// The sum of `own` over the work-items before this one. Every work-item of the group must call it.
INLINE real sum_of_earlier(local real *shared, const real own) {
    real total = 0;
#if GROUP > 1
    shared[get_local_id(0)] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int item = 0; item < get_local_id(0); ++item) total += shared[item];
#endif
    return total;
}
