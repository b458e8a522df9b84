// Makes C of the part of OpenCL C that the kernels use, for work-groups of one work-item. It needs no C library.

typedef __SIZE_TYPE__ size_t;
#define long long long // OpenCL's has 64 bits, and Windows's only 32
_Static_assert(sizeof(long) == 8 && sizeof(void *) == 8, "indices and addresses must have 64 bits");
typedef unsigned long ulong;
typedef unsigned int uint;
typedef _Bool bool;
typedef float float16 __attribute__((ext_vector_type(16)));
#define true 1
#define false 0
#define INFINITY __builtin_inf()
#define NAN __builtin_nan("")

#define global
#define local
#define private
#define barrier(fences) ((void)0)
#define get_local_id(axis) 0
#define get_global_id(axis) global_id##axis // parameters that program.py gives each kernel
#define fabs __builtin_fabs

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
int DllMainCRTStartup(void *library, uint reason, void *reserved) { return 1; }
#else
#define EXPORT __attribute__((visibility("default")))
#endif

// The compiler may call these on its own.
void *memset(void *target, int byte, size_t count) {
    for (volatile char *to = target; count; --count) *to++ = byte;
    return target;
}
void *memcpy(void *target, const void *source, size_t count) {
    for (ulong i = 0; i < count; ++i) ((volatile char *)target)[i] = ((const char *)source)[i];
    return target;
}

// From the C library that Python has loaded, so that there is nothing to link.
typedef struct {
    double (*exp)(double), (*log)(double), (*pow)(double, double);
} Mathematics;

// One argument of a kernel.
typedef union {
    void *array;
    long whole;
    double real;
} Word;

// Runs `count` work-groups from number `first` on, in a grid that is `across` wide.
typedef void Groups(const Word *arguments, const Mathematics *mathematics, long across, long first, long count);
