// The part of CUDA and HIP that kernels use, in plain C++. It includes nothing, to compile quickly.
namespace stand_in {

static __thread Thread* self;

// What `extern __shared__ T name[]` becomes.
template <class T>
struct Shared {
  operator T*() const { return static_cast<T*>(self->shared); }
};

template <class Kernel, Kernel kernel>
struct Adapter;

template <class... Arguments, void (*kernel)(Arguments...)>
struct Adapter<void (*)(Arguments...), kernel> {
  template <int... index>
  static void run(Thread* thread, void** arguments) {
    self = thread;
    kernel(*static_cast<Arguments*>(arguments[index])...);
  }
  static constexpr unsigned long sizes[] = {sizeof(Arguments)..., 0};
  static constexpr Entry entry(int most_threads = 1024, int = 0) {
    return {most_threads, sizeof...(Arguments), sizes, run<__integer_pack(sizeof...(Arguments))...>};
  }
};

}  // namespace stand_in

typedef unsigned long size_t;

#define __global__ __attribute__((visibility("hidden")))
#define __device__
#define __constant__
#define __shared__ static __thread
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)
#define threadIdx (stand_in::self->thread)
#define blockIdx (stand_in::self->block)
#define blockDim (stand_in::self->threads)
#define gridDim (stand_in::self->blocks)
#define warpSize (stand_in::self->warp)
#define __syncthreads() stand_in::self->barrier()
#define __threadfence() ((void)0)
#define __ldcs(p) *p
#define __ldg(p) *(p)
#define __double_as_longlong(x) __builtin_bit_cast(long long, (double)(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __ffs __builtin_ffs
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit

// One thread runs at a time, so every update is atomic.
template <class T, class U>
T atomicAdd(T* place, U value) {
  T old = *place;
  *place = old + value;
  return old;
}

template <class T, class U>
T atomicMin(T* place, U value) {
  T old = *place;
  if (T(value) < old) *place = value;
  return old;
}

template <class T, class U>
T atomicMax(T* place, U value) {
  T old = *place;
  if (T(value) > old) *place = value;
  return old;
}

template <class T, class U>
T atomicOr(T* place, U value) {
  T old = *place;
  *place = old | value;
  return old;
}

extern "C" {
double sqrt(double), cbrt(double), fabs(double), floor(double), ceil(double), trunc(double);
double round(double), rint(double), exp(double), exp2(double), expm1(double);
double log(double), log1p(double), log2(double), log10(double);
double sin(double), cos(double), tan(double), asin(double), acos(double), atan(double);
double sinh(double), cosh(double), tanh(double), asinh(double), acosh(double), atanh(double);
double pow(double, double), atan2(double, double), hypot(double, double), fmod(double, double);
double fmin(double, double), fmax(double, double), copysign(double, double);
double fma(double, double, double);
float fabsf(float), copysignf(float, float);
}
