// The two ends of a lane. The program's parts come before this text.

constexpr u32 MAX_STEPS = 1 << 24;

// start_lane returns the lane's step count.
INLINE u32 start_lane(const Group &group, real *carry) {
  const Draws<START_UNIFORM, START_UNIFORMS> uniforms(group.piece, group.lane, 0);
  const Draws<START_NORMAL, START_NORMALS> normals(group.piece, group.lane, 0);
  real first[CARRY + 1];
  start(group, nullptr, real(group.lane), uniforms.at, normals.at, nullptr, first, 1);
  copy<CARRY>(carry, 1, first, 1);
  const real steps = first[CARRY];
  return steps > 0 ? u32(least(steps, real(MAX_STEPS))) : 0;
}

INLINE void finish_lane(const Group &group, const real *carry) {
  // A long finish takes its argument's address, which must not push the loop's carry into memory.
  real last[CARRY + 1];
  copy<CARRY>(last, 1, carry, 1);
  finish(group, last, 0, nullptr, nullptr, nullptr, group.row, group.piece.lanes);
}
