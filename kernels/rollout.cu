// The rollout of a program that wants no gradient.

typedef Sequence<STEP_UNIFORM, STEP_UNIFORMS> StepUniforms;
typedef Sequence<STEP_NORMAL, STEP_NORMALS> StepNormals;
constexpr u32 PERIOD = StepUniforms::PERIOD > StepNormals::PERIOD ? StepUniforms::PERIOD : StepNormals::PERIOD;

// The loop holds a copy of the step for each phase of the draws, or else one copy behind a branch.
// Copies of a long step would crowd the instruction cache, and the assembler would keep params
// from shared memory in registers between them.
constexpr u32 STEP_COPIES = PARAMS_IN_REGISTERS && PERIOD * STEP_LENGTH <= 4096 ? PERIOD : 1;

// Stepper takes one lane through its steps.
struct Stepper {
  const Group &group;
  real *carry;
  u32 t, end;
  StepUniforms uniforms;
  StepNormals normals;

  // advance runs step t, and reports whether another follows.
  INLINE bool advance(u32 phase) {
    if (!PARAMS_IN_REGISTERS) asm volatile("" ::: "memory");
    uniforms.next(group.piece, group.lane, phase);
    normals.next(group.piece, group.lane, phase);
    real next[CARRY + 1];
    step(group, carry, real(t), uniforms.draws, normals.draws, nullptr, next, 1);
    copy<CARRY>(carry, 1, next, 1);
    return ++t < end && (!ENDS || IN_STEP || carry[0] == 0);
  }

  // The copies are spelled out, since NVRTC declines to unroll this loop when asked.
  INLINE bool turn() {
    if constexpr (STEP_COPIES == 1) return advance(t);
    else if constexpr (STEP_COPIES == 2) return advance(0) && advance(1);
    else return advance(0) && advance(1) && advance(2) && advance(3);
  }
};

// rollout runs steps first_step to last_step - 1. A lane with steps left after them saves its
// carry, and a later launch resumes it. first_step is a multiple of 4.
extern "C" __global__ void __launch_bounds__(GROUP, 1)
    rollout(char *arena, u64 pieces, u64 first_step, u64 last_step, const real *tables) {
  const Group group(arena, tables, pieces);
  if (!IN_STEP && group.spare) return;
  const u64 stride = group.piece.lanes;
  real *saved = (real *)(arena + group.piece.carries) + group.index, &counted = group.row[WIDTH * stride];

  real carry[CARRY + 1];
  u32 steps;
  if (first_step == 0) counted = real(steps = start_lane(group, carry));
  else steps = u32(counted);
  if constexpr (IN_STEP) steps = most(steps);  // a step leaves a finished lane as it is
  if (first_step > 0) {
    if (steps <= first_step) return;
    copy<CARRY>(carry, 1, saved, stride);
    if (IN_STEP) __syncthreads();  // a spare thread reads what the last lane saves below
  }

  const u32 first = first_step, end = least(steps, u32(last_step));
  Stepper stepper{group, carry, first, end, StepUniforms(first), StepNormals(first)};
#pragma unroll 1
  for (bool more = first < end; more;) more = stepper.turn();

  if (end < steps) copy<CARRY>(saved, stride, carry, 1);
  // An unfinished lane writes a row too, so that the sums never read memory that nothing wrote.
  finish_lane(group, carry);
}
