// What a translated module needs beside its own code. STATIC_SHARED comes before it.
#include <fenv.h>
#include <stdbool.h>

typedef bool pred;
typedef unsigned char u8, b8;
typedef unsigned short u16, b16;
typedef unsigned int u32, b32;
typedef unsigned long long u64, b64;
typedef unsigned __int128 u128;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

// Calls keep a kernel's C short, and a test spends longer compiling it than running it.
#define OPERATION static __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

static u32 tid, ctaid, ntid, nctaid;
static void (*barrier)(void);
static u64 window;  // the generic address of shared address 0

// Memory that was never written is NaN.
INLINE void poison(void *memory, u64 bytes) { __builtin_memset(memory, 0xff, bytes); }

void double_attach(void (*wait)(void), u32 **thread, u32 **block) {
  barrier = wait;
  *thread = &tid;
  *block = &ctaid;
}

// The double leaves room for the static shared memory below the dynamic.
_Static_assert(STATIC_SHARED <= 48 << 10, "more than 48 KiB of static shared memory");

void double_begin_block(char *dynamic) {
  window = (u64)dynamic - STATIC_SHARED;
  poison((void *)window, STATIC_SHARED);
}

OPERATION void *aligned(u64 address, u32 bytes) {
  if (address & (bytes - 1)) __builtin_trap();
  return (void *)address;
}

OPERATION void *aligned_shared(u32 address, u32 bytes) { return aligned(window + address, bytes); }

// Floats.

#define CAST(From, To, x) ((union { From from; To to; }){x}.to)
INLINE f32 f32_of(u32 bits) { return CAST(u32, f32, bits); }
INLINE f64 f64_of(u64 bits) { return CAST(u64, f64, bits); }
INLINE u32 bits_of_f32(f32 x) { return x == x ? CAST(f32, u32, x) : 0x7fffffff; }  // a card makes this one NaN
INLINE u64 bits_of_f64(f64 x) { return CAST(f64, u64, x); }

INLINE u32 flush(u32 bits) { return bits & 0x7f800000 ? bits : bits & 0x80000000; }
INLINE f64 saturate(f64 x) { return x >= 1 ? 1 : x > 0 ? x : 0; }

// below puts -0 before +0.
INLINE pred below(f64 a, f64 b) { return a < b || (a == b && __builtin_signbit(a)); }

// coarse drops a number's lower word, and flushes it if it is subnormal.
INLINE f64 coarse(f64 x) {
  if (x != x) return f64_of(0x7fffffffull << 32);
  return f64_of(bits_of_f64(x) & (__builtin_fabs(x) < 0x1p-1022 ? 1ull << 63 : ~0ull << 32));
}

// integer stops beyond every integer type, since C leaves a conversion that overflows undefined.
INLINE s128 integer(f64 x) { return x > 0x1p65 ? 0x1p65 : x < -0x1p65 ? -0x1p65 : x; }

// Integers.

INLINE s128 clamp(s128 x, s128 least, s128 most) { return x < least ? least : x > most ? most : x; }

INLINE u64 carry_out(u128 sum, u32 width, u32 *carry) {
  *carry = sum >> width & 1;
  return sum;
}

INLINE u32 bit_length(u64 x) { return x ? 64 - __builtin_clzll(x) : 0; }

INLINE u64 reverse(u64 x) {
  u64 reversed = 0;
  for (int i = 0; i < 64; i++) reversed |= (x >> i & 1) << (63 - i);
  return reversed;
}

// A bit field's start and length are each one byte, and may reach past the word.
INLINE u64 ones(u8 length) { return length < 64 ? (1ull << length) - 1 : ~0ull; }
INLINE u64 field(s128 x, u8 start, u8 length) { return x >> (start < 64 ? start : 64) & ones(length); }

INLINE u64 signed_field(s64 x, u8 start, u8 length) {
  const u64 bits = field(x, start, length);
  return bits > ones(length) / 2 ? bits | ~ones(length) : bits;
}

INLINE u64 insert(u64 bits, u64 into, u8 start, u8 length) {
  return start < 64 ? (into & ~(ones(length) << start)) | (bits & ones(length)) << start : into;
}

// permute picks a byte by each digit of its choices. A digit's top bit asks for that byte's sign instead.
INLINE u32 permute(u64 bytes, u32 choices) {
  u32 picked = 0;
  for (int i = 0; i < 4; i++, choices >>= 4) {
    const s8 byte = bytes >> 8 * (choices & 7);
    picked |= (u32)(u8)(choices & 8 ? byte >> 7 : byte) << 8 * i;
  }
  return picked;
}
