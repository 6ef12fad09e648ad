// What CUDA gives a kernel without being asked, so that the host's compiler can take the same source.
// It includes no other header, since it is compiled once for each module.

struct Index {
    unsigned x;
};
extern Index threadIdx, blockIdx, gridDim;
extern "C" int __syncthreads_or(int predicate);
inline void __syncthreads() { __syncthreads_or(0); }

#define __global__
#define __launch_bounds__(threads)
// Blocks run one after another.
#define __shared__ static

// Threads take turns at barriers only.
template <class T> T atomicMin(T* address, T value) {
    T old = *address;
    *address = value < old ? value : old;
    return old;
}

template <class T> T atomicCAS(T* address, T expected, T value) {
    T old = *address;
    *address = old == expected ? value : old;
    return old;
}

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

#define MATHS(name)                                                \
    static inline float name(float x) { return __builtin_##name##f(x); } \
    static inline double name(double x) { return __builtin_##name(x); }
MATHS(fabs)
MATHS(sqrt)
MATHS(exp)
MATHS(log)
MATHS(log1p)
MATHS(tanh)
MATHS(erf)
MATHS(sin)
MATHS(cos)
MATHS(floor)
MATHS(rint)
#undef MATHS
static inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
static inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
