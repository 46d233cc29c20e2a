// What CUDA's math library lacks. Its fmin and fmax drop a NaN; least and greatest keep it.

template <typename T>
INLINE T least(T a, T b) { return a < b || a != a ? a : b; }

template <typename T>
INLINE T greatest(T a, T b) { return a > b || a != a ? a : b; }

#if __CUDA_ARCH__ >= 800
INLINE float least(float a, float b) {
  asm("min.NaN.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

INLINE float greatest(float a, float b) {
  asm("max.NaN.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// saturate_unit holds x between 0 and 1. The card's is free, and turns NaN into 0.
template <typename T>
INLINE T saturate_unit(T x) { return x > 0 ? least(x, T(1)) : 0; }

#ifdef __CUDA_ARCH__
INLINE float saturate_unit(float x) { return __saturatef(x); }
#endif

// lookup is lane.Table.At.
INLINE real lookup(const real *table, u32 last, real place) { return table[place > 0 ? u32(least(place, real(last))) : 0]; }

INLINE double approximate_sqrt(double x) { return sqrt(x); }

INLINE float approximate_sqrt(float x) {
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return sqrtf(x);
#endif
}
