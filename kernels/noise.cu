// The draws of internal/compiler/philox, word for word.

enum Kind { START_UNIFORM, START_NORMAL, STEP_UNIFORM, STEP_NORMAL };

INLINE void philox(u32 (&c)[4], u32 key0, u32 key1) {
#pragma unroll
  for (int round = 0; round < 10; round++) {
    const u64 product0 = u64(0xD2511F53u) * c[0], product1 = u64(0xCD9E8D57u) * c[2];
    c[0] = u32(product1 >> 32) ^ c[1] ^ key0;
    c[1] = u32(product1);
    c[2] = u32(product0 >> 32) ^ c[3] ^ key1;
    c[3] = u32(product0);
    key0 += 0x9E3779B9u;
    key1 += 0xBB67AE85u;
  }
}

// The word's top 23 bits become the fraction of a number in [1, 2). The subtraction is exact.
INLINE float uniform(u32 word) { return __uint_as_float(word >> 9 | 0x3F800000u) - (1 - 0x1p-24f); }

INLINE void box_muller(u32 radius_word, u32 angle_word, double &x, double &y) {
  const double size = sqrt(-2 * log(double(float(radius_word >> 1 | 1)) * 0x1p-31));
  const double radius = radius_word & 1 ? -size : size;
  sincospi(double(float(int(angle_word))) * 0x1p-32, &y, &x);
  x *= radius;
  y *= radius;
}

// The hardware's logarithm has an absolute error of 2^-22 near 1, where it would swamp a small
// radius, so two terms of the series take over there. Its sine and cosine are good to 2^-21.
INLINE void box_muller(u32 radius_word, u32 angle_word, float &x, float &y) {
  const float u = float(radius_word >> 1 | 1) * 0x1p-31f, gap = 1 - u;
  const float square = gap < 0x1p-7f ? gap * (2 + gap) : -1.3862943611f * __log2f(u);
  const float radius = __uint_as_float(__float_as_uint(approximate_sqrt(square)) ^ radius_word << 31);
  const float angle = float(int(angle_word)) * (3.14159265359f * 0x1p-32f);
  x = radius * __cosf(angle);
  y = radius * __sinf(angle);
}

// draw fills draws[FROM] to draws[TO - 1], and up to three more, from the Philox blocks that follow.
template <Kind KIND, int FROM, int TO>
INLINE void draw(real *draws, const Piece &piece, u32 lane, u32 &block) {
  constexpr int COPIES = TO <= 68 ? 17 : 1;  // more draws would not stay in registers
#pragma unroll COPIES
  for (int i = FROM; i < TO; i += 4) {
    u32 words[4] = {lane, block++, piece.iteration, piece.purpose << 2 | KIND};
    philox(words, piece.key0, piece.key1);
    if (KIND == START_NORMAL || KIND == STEP_NORMAL) {
      box_muller(words[0], words[1], draws[i], draws[i + 1]);
      box_muller(words[2], words[3], draws[i + 2], draws[i + 3]);
    } else {
#pragma unroll
      for (int j = 0; j < 4; j++) draws[i + j] = uniform(words[j]);
    }
  }
}

// Draws are a lane's N draws of one kind at any step, in whatever order the steps come.
template <Kind KIND, int N>
struct Draws {
  static constexpr int MOST_SKIPPED = N % 4 == 0 ? 0 : N % 2 == 0 ? 2 : 3, COPIES = N <= 64 ? 64 : 1;
  real at[N + MOST_SKIPPED + 4];

  INLINE Draws(const Piece &piece, u32 lane, u32 step) {
    if (!has_lane()) return;
    u32 block = u64(step) * N / 4;
    draw<KIND, 0, N + MOST_SKIPPED>(at, piece, lane, block);
    const u32 skipped = step * N % 4;
#pragma unroll COPIES
    for (int i = 0; i < (MOST_SKIPPED ? N : 0); i++) {
      const real even = skipped & 2 ? at[i + 2] : at[i];
      at[i] = N % 2 && skipped & 1 ? (skipped & 2 ? at[i + 3] : at[i + 1]) : even;
    }
  }
};

// Sequence hands out a lane's draws of one kind, N a step. A Philox block has four, so the draws
// that one step leaves over are kept for the next. None is left after a multiple of PERIOD steps.
template <Kind KIND, int N>
struct Sequence {
  static constexpr int PERIOD = N % 4 == 0 ? 1 : N % 2 == 0 ? 2 : 4;

  real draws[N + 3];  // this step's, then the spare ones
  u32 block;

  // first_step is a multiple of 4.
  INLINE explicit Sequence(u32 first_step) : draws{}, block(first_step / 4 * N) {}

  // A constant phase costs no branch. Any other is the same across a warp.
  INLINE void next(const Piece &piece, u32 lane, u32 phase) {
    switch (phase % PERIOD) {
      case 0: return refill<0>(piece, lane);
      case 1: return refill<3 * N % 4>(piece, lane);
      case 2: return refill<2 * N % 4>(piece, lane);
      default: return refill<N % 4>(piece, lane);
    }
  }

  template <int SPARE>
  INLINE void refill(const Piece &piece, u32 lane) {
#pragma unroll
    for (int i = 0; i < SPARE; i++) draws[i] = draws[N + i];
    draw<KIND, SPARE, N>(draws, piece, lane, block);
  }
};
