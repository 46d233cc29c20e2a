// The rollout of a program that wants a gradient: forward, and back again.
//
// The steps are cut into stretches. The carry is kept at the start of every stretch, and on a tape
// at every step of one. The work comes in legs, of which a launch runs some or, usually, all:
//
//   1. forward through each stretch but the last;
//   2. from the last stretch down, forward through it with the tape on, and back;
//   3. 2 once more, only if a lane was lost on the way, when it had added to the gradient already.

constexpr int ADJOINT = CARRY + NOTES + 1;

// A group's sums are float64: the gradient, the notes, the lanes lost, and 1 while 3 is to come.
constexpr int LOST_CELL = WEIGHTS + NOTES, AGAIN_CELL = LOST_CELL + 1, CELLS = AGAIN_CELL + 1;

// The gradient is summed in the kernel's precision for this many steps at most.
constexpr u32 RECENT_STEPS = 16;

struct Journey {
  Group group;
  const u32 stretches;
  double *const sums;
  // Element e of this thread's is at [e * GROUP]. backend/cuda/internal/batch sizes them.
  real *const kept_adjoint, *const kept_lost, *const starts, *const tape;

  INLINE Journey(char *arena, const real *tables, u32 pieces)
      : group(arena, tables, pieces),
        stretches(greatest((group.piece.steps + group.piece.stretch - 1) / group.piece.stretch, 1u)),
        sums((double *)(arena + group.piece.gradients) + u64(group.number) * CELLS),
        kept_adjoint(group.work + threadIdx.x),
        kept_lost(kept_adjoint + ADJOINT * GROUP),
        starts(kept_lost + GROUP),
        tape(nth(starts, stretches)) {
#pragma unroll 1
    for (int w = threadIdx.x; w < WEIGHTS; w += THREADS) group.recent[w] = 0;
  }

  static INLINE real *nth(real *carries, u32 n) { return carries + u64(n) * (CARRY * GROUP); }

  template <int COUNT>
  static INLINE void store(real *kept, const real *values) {
    if (has_lane()) copy<COUNT>(kept, GROUP, values, 1);
  }

  template <int COUNT>
  static INLINE void load(real *values, const real *kept) {
    if (has_lane()) copy<COUNT>(values, 1, kept, GROUP);
  }

  INLINE void begin() {
    real carry[CARRY + 1];
    start_lane(group, carry);
    store<CARRY>(starts, carry);
    if (has_lane()) group.row[WIDTH * u64(group.piece.lanes)] = real(group.piece.steps);
  }

  // travel runs one leg, and reports whether it ends with lanes that were lost on the way.
  INLINE bool travel(u32 stretch, bool and_back) {
    const u32 first = stretch * group.piece.stretch, end = least(first + group.piece.stretch, group.piece.steps);
    real carry[CARRY + 1], adjoint[ADJOINT];
    load<CARRY>(carry, nth(starts, stretch));
#pragma unroll 1
    for (u32 t = first; t < end; t++) {
      if (and_back) store<CARRY>(nth(tape, t - first), carry);
      take<CARRY>(t, carry, [&](const real *uniforms, const real *normals, real *next) {
        step(group, carry, real(t), uniforms, normals, nullptr, next, 1);
      });
    }
    if (!and_back) {
      store<CARRY>(nth(starts, stretch + 1), carry);
      return false;
    }
    if (stretch == stretches - 1) turn_round(carry);
    load<ADJOINT>(adjoint, kept_adjoint);
#pragma unroll 1
    for (u32 t = end; t-- > first;) {
      real before[CARRY + 1];
      load<CARRY>(before, nth(tape, t - first));
      take<ADJOINT>(t, adjoint, [&](const real *uniforms, const real *normals, real *next) {
        back(group, before, real(t), uniforms, normals, adjoint, next, 1);
      });
      if (t % RECENT_STEPS == 0) settle();
    }
    store<ADJOINT>(kept_adjoint, adjoint);
    return stretch == 0 && conclude();
  }

  // take replaces a state with what a part makes of it, on the noise of step t.
  template <int SIZE, typename Part>
  INLINE void take(u32 t, real *state, Part part) const {
    const Draws<STEP_UNIFORM, STEP_UNIFORMS> uniforms(group.piece, group.lane, t);
    const Draws<STEP_NORMAL, STEP_NORMALS> normals(group.piece, group.lane, t);
    real next[SIZE + 1];
    part(uniforms.at, normals.at, next);
    copy<SIZE>(state, 1, next, 1);
  }

  INLINE bool spoiled() const { return has_lane() && kept_adjoint[(ADJOINT - 1) * GROUP] != 0; }

  INLINE void turn_round(const real *carry) {
    finish_lane(group, carry);
    real last[CARRY + 1];
    copy<CARRY>(last, 1, carry, 1);
    seed(group, last, 0, nullptr, nullptr, nullptr, kept_adjoint, GROUP);
    group.lost |= spoiled();
    clear();
  }

  INLINE void clear() const {
#pragma unroll 1
    for (int w = threadIdx.x; w < WEIGHTS; w += THREADS) sums[w] = 0;
  }

  // The barriers of a network's way back stand between this and the threads that add to recent.
  INLINE void settle() const {
#pragma unroll 2
    for (int w = threadIdx.x; w < WEIGHTS; w += THREADS) {
      sums[w] += group.recent[w];
      group.recent[w] = 0;
    }
  }

  INLINE void keep_lost() const {
    if (has_lane()) *kept_lost = group.lost;
  }

  INLINE bool conclude() {
    const bool again = most(spoiled() && !group.lost);
    group.lost |= spoiled();
    keep_lost();
    if (!most(!group.lost)) clear();  // weights that are not finite turn even zeros into NaN
    const real *lost = kept_lost - threadIdx.x, *notes = kept_adjoint - threadIdx.x + CARRY * GROUP;
    const int lanes = least(group.piece.lanes - group.number * GROUP, u32(GROUP));
#pragma unroll 1
    for (int note = threadIdx.x; note <= NOTES; note += THREADS) {
      double sum = 0;
#pragma unroll 1
      for (int i = 0; i < lanes; i++) sum += note == NOTES ? lost[i] : lost[i] != 0 ? 0 : notes[note * GROUP + i];
      sums[WEIGHTS + note] = sum;
    }
    if (threadIdx.x == 0) sums[AGAIN_CELL] = again;
    __syncthreads();  // a second way back overwrites the notes
    return again;
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    rollout(char *arena, u64 pieces, u64 first_leg, u64 last_leg, const real *tables) {
  Journey journey(arena, tables, pieces);
  const u32 stretches = journey.stretches, turn = stretches - 1;
  u32 legs = turn + stretches;
  if (first_leg == 0) journey.begin();
  else if (has_lane()) journey.group.lost = *journey.kept_lost != 0;
  if (first_leg >= legs && journey.sums[AGAIN_CELL] != 0) legs += stretches;
#pragma unroll 1
  for (u32 leg = first_leg; leg < least(legs, u32(last_leg)); leg++) {
    if (journey.travel(leg < turn ? leg : turn - (leg - turn) % stretches, leg >= turn)) legs += stretches;
  }
  journey.keep_lost();
}
