/* The part of CUDA C++ that kernels may use when they are compiled for the host. No system header is
 * included, which keeps a compile short and is what NVRTC does too. */
#include "../launch.h"

#define __global__ __attribute__((visibility("default"), noinline))
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)

typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef unsigned long long cudaSurfaceObject_t;

#define STANDIN_VECTORS(name, T)                                                       \
    struct name##1 { T x; };                                                           \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                               \
    struct name##3 { T x, y, z; };                                                     \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };    \
    inline name##1 make_##name##1(T x) { return {x}; }                                 \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                         \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                 \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

STANDIN_VECTORS(char, signed char)
STANDIN_VECTORS(uchar, unsigned char)
STANDIN_VECTORS(short, short)
STANDIN_VECTORS(ushort, unsigned short)
STANDIN_VECTORS(int, int)
STANDIN_VECTORS(uint, unsigned)
STANDIN_VECTORS(longlong, long long)
STANDIN_VECTORS(ulonglong, unsigned long long)
STANDIN_VECTORS(float, float)
STANDIN_VECTORS(double, double)

static uint3 threadIdx, blockIdx, blockDim, gridDim;

#define STANDIN_MATH_1(name)                                           \
    inline float name##f(float x) { return __builtin_##name##f(x); }   \
    inline float name(float x) { return __builtin_##name##f(x); }      \
    inline double name(double x) { return __builtin_##name(x); }
#define STANDIN_MATH_2(name)                                                       \
    inline float name##f(float x, float y) { return __builtin_##name##f(x, y); }   \
    inline float name(float x, float y) { return __builtin_##name##f(x, y); }      \
    inline double name(double x, double y) { return __builtin_##name(x, y); }
#define STANDIN_ORDER(T)                                  \
    inline T min(T a, T b) { return b < a ? b : a; }      \
    inline T max(T a, T b) { return a < b ? b : a; }
#define STANDIN_CAST(name, To, From) \
    inline To name(From x) { return __builtin_bit_cast(To, x); }

STANDIN_MATH_1(rint) STANDIN_MATH_1(nearbyint) STANDIN_MATH_1(round) STANDIN_MATH_1(trunc)
STANDIN_MATH_1(floor) STANDIN_MATH_1(ceil) STANDIN_MATH_1(fabs) STANDIN_MATH_1(sqrt)
STANDIN_MATH_1(sin) STANDIN_MATH_1(cos) STANDIN_MATH_1(tan) STANDIN_MATH_1(tanh)
STANDIN_MATH_1(asin) STANDIN_MATH_1(acos) STANDIN_MATH_1(atan)
STANDIN_MATH_1(exp) STANDIN_MATH_1(exp2) STANDIN_MATH_1(log) STANDIN_MATH_1(log2)
STANDIN_MATH_2(fmin) STANDIN_MATH_2(fmax) STANDIN_MATH_2(fmod) STANDIN_MATH_2(pow)
STANDIN_MATH_2(atan2) STANDIN_MATH_2(hypot) STANDIN_MATH_2(copysign)
STANDIN_ORDER(int) STANDIN_ORDER(unsigned) STANDIN_ORDER(long) STANDIN_ORDER(unsigned long)
STANDIN_ORDER(long long) STANDIN_ORDER(unsigned long long)
STANDIN_CAST(__float_as_uint, unsigned, float) STANDIN_CAST(__uint_as_float, float, unsigned)
STANDIN_CAST(__float_as_int, int, float) STANDIN_CAST(__int_as_float, float, int)
STANDIN_CAST(__double_as_longlong, long long, double) STANDIN_CAST(__longlong_as_double, double, long long)

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline int abs(int x) { return __builtin_abs(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
inline float ldexpf(float x, int power) { return __builtin_ldexpf(x, power); }
inline double ldexp(double x, int power) { return __builtin_ldexp(x, power); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> T __ldg(const T *address) { return *address; }

#define STANDIN_UNCHECKED __attribute__((no_sanitize("kernel-address", "alignment")))

/* The ends of the kernel's own library. */
#ifdef _WIN32
#define __ehdr_start __ImageBase
#define _end __bss_end__
#endif
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], _end[];

namespace standin {

static StandinLaunch *launch;

STANDIN_UNCHECKED __attribute__((noinline)) static void check(const void *pointer, size_t size, bool write) {
    size_t address = (size_t)pointer;
    for (StandinWindow *window = launch->windows, *end = window + launch->window_count; window < end; window++) {
        size_t offset = address - window->start;
        if (offset >= window->size || size > window->size - offset) continue;
        (write ? window->written : window->read) = 1;
        return;
    }
    if (address < (size_t)__ehdr_start || address >= (size_t)_end) launch->stray(address, size, write);
}

STANDIN_UNCHECKED __attribute__((noinline)) inline void
surface(void *value, size_t size, bool write, cudaSurfaceObject_t handle, StandinSurfaceShape shape, int x,
        int y, int z) {
    void *texel = launch->texel(handle, shape, x, y, z, size, write);
    __builtin_memcpy(write ? texel : value, write ? value : texel, size);
}

template <int... I> struct Indices {};

template <class... P, int... I> STANDIN_UNCHECKED void run(void (*kernel)(P...), Indices<I...>) {
    gridDim = {launch->grid[0], launch->grid[1], launch->grid[2]};
    blockDim = {launch->block[0], launch->block[1], launch->block[2]};
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
                for (threadIdx.z = 0; threadIdx.z < blockDim.z; threadIdx.z++)
                    for (threadIdx.y = 0; threadIdx.y < blockDim.y; threadIdx.y++)
                        for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
                            kernel(*(P *)launch->arguments[I]...);
}

template <class... P> STANDIN_UNCHECKED void enter(void (*kernel)(P...), StandinLaunch *state) {
    static_assert(sizeof...(P) <= STANDIN_MAX_PARAMETERS, "too many parameters for the stand-in");
    launch = state;
    if (state->arguments) run(kernel, Indices<__integer_pack(sizeof...(P))...>());
    else ((state->parameter_sizes[state->parameter_count++] = sizeof(P)), ...);
}

}  // namespace standin

/* The sanitizers call these before each access. */
#define STANDIN_HOOK extern "C" STANDIN_UNCHECKED __attribute__((used)) void
#define STANDIN_HOOKS(size)                                                                             \
    STANDIN_HOOK __asan_load##size##_noabort(void *address) { standin::check(address, size, false); }   \
    STANDIN_HOOK __asan_store##size##_noabort(void *address) { standin::check(address, size, true); }

STANDIN_HOOKS(1) STANDIN_HOOKS(2) STANDIN_HOOKS(4) STANDIN_HOOKS(8) STANDIN_HOOKS(16)
STANDIN_HOOK __asan_loadN_noabort(void *address, size_t size) { standin::check(address, size, false); }
STANDIN_HOOK __asan_storeN_noabort(void *address, size_t size) { standin::check(address, size, true); }
STANDIN_HOOK __asan_handle_no_return() {}
STANDIN_HOOK __ubsan_handle_type_mismatch_v1(void *, void *address) {
    standin::launch->misaligned((size_t)address);
}

inline void *memcpy(void *to, const void *from, size_t size) {
    standin::check(from, size, false);
    standin::check(to, size, true);
    return __builtin_memcpy(to, from, size);
}

#define STANDIN_LIST(...) __VA_ARGS__
#define STANDIN_SURFACE(name, shape, parameters, position)                                            \
    template <class T> void name##write(T value, cudaSurfaceObject_t handle, STANDIN_LIST parameters) { \
        standin::surface(&value, sizeof value, true, handle, shape, STANDIN_LIST position);           \
    }                                                                                                 \
    template <class T> void name##read(T *value, cudaSurfaceObject_t handle, STANDIN_LIST parameters) { \
        standin::surface(value, sizeof *value, false, handle, shape, STANDIN_LIST position);          \
    }                                                                                                 \
    template <class T> T name##read(cudaSurfaceObject_t handle, STANDIN_LIST parameters) {            \
        T value;                                                                                      \
        standin::surface(&value, sizeof value, false, handle, shape, STANDIN_LIST position);          \
        return value;                                                                                 \
    }

STANDIN_SURFACE(surf2D, STANDIN_2D, (int x, int y), (x, y, 0))
STANDIN_SURFACE(surf3D, STANDIN_3D, (int x, int y, int z), (x, y, z))
STANDIN_SURFACE(surf2DLayered, STANDIN_LAYERED, (int x, int y, int layer), (x, y, layer))
