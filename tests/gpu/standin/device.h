// What CUDA C has built in, for the host. A block's threads take turns, each up to its next barrier.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __global__ __attribute__((visibility("hidden")))
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

#define QUAD(name, element) \
  struct __align__(4 * sizeof(element)) name { element x, y, z, w; };
QUAD(char4, signed char) QUAD(uchar4, unsigned char) QUAD(short4, short) QUAD(ushort4, unsigned short) QUAD(int4, int) QUAD(float4, float)

#define MATH(name) \
  static inline double name(double x) { return __builtin_##name(x); } \
  static inline float name##f(float x) { return __builtin_##name##f(x); }
MATH(sqrt) MATH(floor) MATH(ceil) MATH(rint) MATH(trunc)
#define fma __builtin_fma
#define fmaf __builtin_fmaf
#define __int_as_float(x) __builtin_bit_cast(float, int(x))
#define __float_as_int(x) __builtin_bit_cast(int, float(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, double(x))
template <class T> static T min(T x, T y) { return x < y ? x : y; }
template <class T> static T max(T x, T y) { return x > y ? x : y; }

static struct { unsigned x, y, z; } blockIdx, threadIdx;

static struct Thread {
  jmp_buf resume;
  bool ended;
  unsigned a[4], b[2];  // its part of an mma
} threads[1024];
static unsigned running;
static jmp_buf scheduler;
static void (*body)();

static void __syncthreads() {
  if (!_setjmp(threads[running].resume)) _longjmp(scheduler, 1);
}

static void start() {
  for (;;) {
    __syncthreads();
    body();
    threads[running].ended = true;
  }
}

static float from_half(unsigned bits, bool brain) {
  if (brain) return __int_as_float(bits << 16);
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float size = exponent == 31 ? (fraction ? __builtin_nanf("") : __builtin_inff())
                                    : __builtin_ldexpf(fraction + (exponent ? 1024 : 0), max(exponent, 1) - 25);
  return bits & 0x8000 ? -size : size;
}

// run_ptx is mma.sync.m16n8k16, with the fragments of the PTX manual's section on it.
static void run_ptx(const char *ptx, float *const (&outputs)[4], const unsigned (&inputs)[6]) {
  char type[2][8];
  int d[4], a[4], b[2], c[4];
  if (sscanf(ptx, "mma.sync.aligned.m16n8k16.row.col.f32.%4[bf16].%4[bf16].f32 {%%%d, %%%d, %%%d, %%%d}, {%%%d, %%%d, %%%d, %%%d}, {%%%d, %%%d}, {%%%d, %%%d, %%%d, %%%d};",
             type[0], type[1], d, d + 1, d + 2, d + 3, a, a + 1, a + 2, a + 3, b, b + 1, c, c + 1, c + 2, c + 3) != 16) abort();
  for (int i = 0; i < 4; i++) threads[running].a[i] = inputs[a[i] - 4];
  for (int i = 0; i < 2; i++) threads[running].b[i] = inputs[b[i] - 4];
  __syncthreads();
  float left[16][16], right[16][8], sums[4];
  for (int lane = 0; lane < 32; lane++) {
    const Thread &holder = threads[running / 32 * 32 + lane];
    const int group = lane >> 2, in_group = lane % 4;
    for (int i = 0; i < 8; i++) {
      const int row = i < 2 || (i >= 4 && i < 6) ? group : group + 8, column = in_group * 2 + (i & 1) + (i >= 4 ? 8 : 0);
      left[row][column] = from_half(holder.a[i / 2] >> 16 * (i & 1) & 0xffff, type[0][0] == 'b');
    }
    for (int i = 0; i < 4; i++) {
      right[in_group * 2 + (i & 1) + (i >= 2 ? 8 : 0)][group] = from_half(holder.b[i / 2] >> 16 * (i & 1) & 0xffff, type[1][0] == 'b');
    }
  }
  for (int i = 0; i < 4; i++) {
    const int row = running % 32 / 4 + (i >= 2 ? 8 : 0), column = running % 4 * 2 + (i & 1);
    sums[i] = *outputs[c[i]];
    for (int k = 0; k < 16; k++) sums[i] += left[row][k] * right[k][column];
  }
  for (int i = 0; i < 4; i++) *outputs[d[i]] = sums[i];
  __syncthreads();
}

static void run_block(const unsigned *extents, bool waits) {
  const unsigned count = extents[0] * extents[1] * extents[2];
  for (unsigned ended = 0; ended < count;) {
    ended = 0;
    for (unsigned turn = count; turn-- > 0;) {  // backwards, as no order is promised
      running = turn, threads[turn].ended = !waits;
      threadIdx = {turn % extents[0], turn / extents[0] % extents[1], turn / extents[0] / extents[1]};
      if (!waits) {
        body();
      } else if (!_setjmp(scheduler)) {
        _longjmp(threads[running].resume, 1);
      }
      ended += threads[running].ended;
    }
    if (ended > 0 && ended < count) abort();  // only some threads reach a barrier
  }
}

static void run_grid(const unsigned *extents, bool waits) {
  constexpr size_t kStackBytes = 64 << 10;
  const unsigned count = waits ? extents[3] * extents[4] * extents[5] : 0;
  char *stacks = static_cast<char *>(malloc(count * kStackBytes + 1));
  for (running = 0; running < count; running++) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks + running * kStackBytes, 0, kStackBytes};
    makecontext(&context, start, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
  }
  for (blockIdx.z = extents[2]; blockIdx.z-- > 0;)
    for (blockIdx.y = extents[1]; blockIdx.y-- > 0;)
      for (blockIdx.x = extents[0]; blockIdx.x-- > 0;) run_block(extents + 3, waits);
  free(stacks);
}

template <class Kernel> struct Signature;
template <class... Params> struct Signature<void(Params...)> {
  static constexpr int count = sizeof...(Params);
  struct Call {
    Call(void (*kernel)(Params...), Params... params) { kernel(params...); }
  };
  static void call(void (*kernel)(Params...), const unsigned long long *args) { Call{kernel, (Params)*args++...}; }  // braces keep the order
};

struct Entry {
  int params, most_threads;
  void (*launch)(const unsigned long long *args, const unsigned *extents);
};

static const unsigned long long *arguments;

#define ENTRY(name, most_threads, waits) \
  Entry entry_##name = {Signature<decltype(name)>::count, most_threads, [](const unsigned long long *args, const unsigned *extents) { \
    arguments = args, body = [] { Signature<decltype(name)>::call(name, arguments); }; \
    run_grid(extents, waits); \
  }};
