// The loops of a lane. Both take their count and then their state from given. A turn reads a state, and
// writes the next one elsewhere.

// take_turns returns how many it took.
template <int STATE, bool STOPS, typename Turn>
INLINE u32 take_turns(u32 count, real *state, Turn turn) {
  u32 taken = 0;
#pragma unroll 1
  for (; taken < count && !(STOPS && state[0] != 0); taken++) {
    real next[STATE];
    turn(state, next);
    copy<STATE>(state, 1, next, 1);
  }
  return taken;
}

template <int STATE, bool STOPS, typename Turn>
INLINE void repeat(const real *given, real *state, Turn turn) {
  copy<STATE>(state, 1, given + 1, 1);
  take_turns<STATE, STOPS>(u32(given[0]), state, turn);
}

// unwind has room for the states of KEPT turns. It runs a longer loop again from its start for each such stretch.
template <int STATE, bool STOPS, int FIXED, int ADJOINT, u32 KEPT, typename Turn, typename Back>
INLINE void unwind(const real *given, real *adjoint, Turn turn, Back back) {
  real state[STATE], kept[KEPT][STATE];
  copy<ADJOINT>(adjoint, 1, given + 1 + STATE + FIXED, 1);
  for (u32 end = u32(given[0]), first; end > 0; end = first) {
    copy<STATE>(state, 1, given + 1, 1);
    const u32 taken = take_turns<STATE, STOPS>(end, state, [&, at = 0u](const real *now, real *next) mutable {
      copy<STATE>(kept[at++ % KEPT], 1, now, 1);
      turn(now, next);
    });
    first = taken > KEPT ? taken - KEPT : 0;
#pragma unroll 1
    for (u32 at = taken; at-- > first;) {
      real next[ADJOINT];
      back(kept[at % KEPT], adjoint, next);
      copy<ADJOINT>(adjoint, 1, next, 1);
    }
  }
}
