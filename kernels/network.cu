// Networks, as in internal/compiler/lane. A group runs one on all its lanes at once, so that each
// layer is a product of two matrices, and each thread keeps a tile of the result in registers.
//
// Unit u of lane i is units[u * PITCH + i], and the outputs follow the units. The way back
// overwrites each with its adjoint. Every function here is called by all of a group's threads.

template <int ROWS_, int COLUMNS_, int FIRST_, int STRIDE_, int FROM_, int TO_>
struct Layer {
  static constexpr int ROWS = ROWS_, COLUMNS = COLUMNS_, FIRST = FIRST_, STRIDE = STRIDE_, FROM = FROM_, TO = TO_;
  static constexpr bool HIDDEN = STRIDE > COLUMNS;  // and so it has a bias
};

// A run of neighbouring lanes is one load.
template <int LANES>
struct __align__(LANES * sizeof(real) < 16 ? LANES * sizeof(real) : 16) Run {
  real at[LANES];
};

INLINE real ramp(real z) {
  const real slope = saturate_unit(z);
  return slope * (z - slope / 2);
}

// The ramp's slope follows from its value, so a unit keeps nothing else.
INLINE real slope_at(real unit) { return saturate_unit(approximate_sqrt(2 * unit)); }

// Tile is a thread's part of a matrix of ROWS by GROUP: up to 4 rows of up to 8 lanes. With few
// rows it is small, so that every thread has work.
template <int ROWS>
struct Tile {
  static constexpr int EACH = (ROWS * GROUP + THREADS - 1) / THREADS;
  static constexpr int LANES = EACH > 16 ? 8 : EACH > 2 ? 4 : EACH, ACROSS = GROUP / LANES;
  static constexpr int HEIGHT = EACH > 3 * LANES ? 4 : (EACH + LANES - 1) / LANES;
  // A small tile's loop is unrolled further, to have as many loads in flight.
  static constexpr int COPIES = HEIGHT * LANES > 16 ? 4 : HEIGHT * LANES > 8 ? 8 : 16;
  static constexpr int RUN = LANES < 4 ? LANES : 4, RUNS = LANES / RUN;

  int top = threadIdx.x / ACROSS * HEIGHT;
  real sums[HEIGHT][LANES];

  INLINE bool within() const { return top < ROWS; }
  INLINE void advance() { top += THREADS / ACROSS * HEIGHT; }

  // Rows past the end repeat the last, and are not stored.
  INLINE int row(int i) const { return ROWS % HEIGHT ? least(top + i, ROWS - 1) : top + i; }

  // A warp's runs lie side by side, each in banks of its own.
  static INLINE Run<RUN> &run(real *units, int unit, int r) {
    return *(Run<RUN> *)(units + unit * PITCH + r * (GROUP / RUNS) + threadIdx.x % ACROSS * RUN);
  }

  template <typename Value>
  INLINE void fill(Value of_row) {
#pragma unroll
    for (int k = 0; k < HEIGHT * LANES; k++) sums[k / LANES][k % LANES] = of_row(row(k / LANES));
  }

  // add multiplies COUNT units by a matrix, which the two strides may transpose.
  template <int COUNT, int ROW_STRIDE, int UNIT_STRIDE>
  INLINE void add(const real *matrix, real *units) {
#pragma unroll COPIES
    for (int u = 0; u < COUNT; u++) {
      Run<RUN> values[RUNS];
#pragma unroll
      for (int r = 0; r < RUNS; r++) values[r] = run(units, u, r);
#pragma unroll
      for (int i = 0; i < HEIGHT; i++) {
        const real weight = (matrix + row(i) * ROW_STRIDE)[u * UNIT_STRIDE];
#pragma unroll
        for (int j = 0; j < LANES; j++) sums[i][j] += weight * values[j / RUN].at[j % RUN];
      }
    }
  }

  // store writes what finish makes of each sum and of the value that it replaces.
  template <typename Finish>
  INLINE void store(real *units, Finish finish) const {
#pragma unroll
    for (int k = 0; k < HEIGHT * RUNS; k++) {
      const int i = k / RUNS, r = k % RUNS;
      if (ROWS % HEIGHT && top + i >= ROWS) continue;
      Run<RUN> &place = run(units, top + i, r), values;
#pragma unroll
      for (int j = 0; j < RUN; j++) values.at[j] = finish(sums[i][r * RUN + j], place.at[j]);
      place = values;
    }
  }
};

template <typename L>
INLINE void apply(const real *weights, real *units) {
#pragma unroll 1
  for (Tile<L::ROWS> tile; tile.within(); tile.advance()) {
    tile.fill([=](int row) { return L::HIDDEN ? weights[L::FIRST + row * L::STRIDE + L::COLUMNS] : 0; });
    tile.template add<L::COLUMNS, L::STRIDE, 1>(weights + L::FIRST, units + L::FROM * PITCH);
    tile.store(units + L::TO * PITCH, [](real z, const real &) { return L::HIDDEN ? ramp(z) : z; });
  }
  __syncthreads();
}

// pull replaces COUNT units, from FROM on, with their adjoints from the layers that read them.
template <int FROM, int COUNT, typename... Readers>
INLINE void pull(const real *weights, real *units) {
#pragma unroll 1
  for (Tile<COUNT> tile; tile.within(); tile.advance()) {
    tile.fill([](int) { return real(0); });
    (tile.template add<Readers::ROWS, 1, Readers::STRIDE>(weights + Readers::FIRST + FROM - Readers::FROM, units + Readers::TO * PITCH), ...);
    tile.store(units + FROM * PITCH, [](real adjoint, const real &unit) { return FROM > 0 ? adjoint * slope_at(unit) : adjoint; });
  }
  __syncthreads();
}

// add_gradient adds, for each of a layer's weights, its row's adjoint times its column's unit,
// summed over the lanes in order. A thread owns up to 4 by 4 weights. They lie apart, so that
// neighbouring threads read neighbouring units and write neighbouring weights.
template <typename L>
INLINE void add_gradient(real *gradient, const real *units) {
  constexpr int EACH = (L::ROWS * L::COLUMNS + THREADS - 1) / THREADS;
  constexpr int WIDE = EACH >= 8 && L::COLUMNS >= 4 ? 4 : EACH >= 2 && L::COLUMNS >= 2 ? 2 : 1;
  constexpr int HIGH = EACH >= 4 * WIDE && L::ROWS >= 4 ? 4 : EACH >= 2 * WIDE && L::ROWS >= 2 ? 2 : 1;
  constexpr int DOWN = (L::ROWS + HIGH - 1) / HIGH, ACROSS = (L::COLUMNS + WIDE - 1) / WIDE;
  constexpr int COPIES = HIGH * WIDE > 4 ? 2 : 8;
  const auto runs = [=](int unit) { return (const Run<4> *)(units + unit * PITCH); };
#pragma unroll 1
  for (int tile = threadIdx.x; tile < DOWN * ACROSS; tile += THREADS) {
    const int top = tile / ACROSS, left = tile % ACROSS;
    real sums[HIGH][WIDE] = {};
#pragma unroll COPIES
    for (int r = 0; r < GROUP / 4; r++) {
      Run<4> adjoints[HIGH], values[WIDE];
#pragma unroll
      for (int i = 0; i < HIGH; i++) adjoints[i] = runs(L::TO + least(top + i * DOWN, L::ROWS - 1))[r];
#pragma unroll
      for (int j = 0; j < WIDE; j++) values[j] = runs(L::FROM + least(left + j * ACROSS, L::COLUMNS - 1))[r];
#pragma unroll
      for (int k = 0; k < HIGH * WIDE * 4; k++) {
        const int lane = k / (HIGH * WIDE), i = k / WIDE % HIGH, j = k % WIDE;
        sums[i][j] += adjoints[i].at[lane] * values[j].at[lane];
      }
    }
#pragma unroll
    for (int k = 0; k < HIGH * WIDE; k++) {
      const int row = top + k / WIDE * DOWN, column = left + k % WIDE * ACROSS;
      if (row < L::ROWS && column < L::COLUMNS) gradient[L::FIRST + row * L::STRIDE + column] += sums[k / WIDE][k % WIDE];
    }
  }
#pragma unroll 1
  for (int row = THREADS - 1 - threadIdx.x; L::HIDDEN && row < L::ROWS; row += THREADS) {  // the last threads have the fewest tiles
    real sum = 0;
#pragma unroll 4
    for (int r = 0; r < GROUP / 4; r++) {
      const Run<4> adjoints = runs(L::TO + row)[r];
      sum += adjoints.at[0] + adjoints.at[1] + adjoints.at[2] + adjoints.at[3];
    }
    gradient[L::FIRST + row * L::STRIDE + L::COLUMNS] += sum;
  }
  __syncthreads();  // the units that it read are overwritten next
}

// Network is one call: its weights start at FIRST, and its units at the group's unit AT.
// The weights of a FIXED one lie among the tables, and have no gradient.
template <bool FIXED, int FIRST, int AT, int INPUTS, typename Last, typename... Hidden>
struct Network {
  static INLINE const real *weights(const Group &group) { return (FIXED ? group.tables : group.params) + FIRST; }

  static INLINE void forward(const Group &group, const real *inputs, real *outputs) {
    real *units = group.units + AT * PITCH, *own = units + threadIdx.x;
    if (has_lane()) copy<INPUTS>(own, PITCH, inputs, 1);
    __syncthreads();
    (apply<Hidden>(weights(group), units), ...);
    apply<Last>(weights(group), units);
    if (has_lane()) copy<Last::ROWS>(outputs, 1, own + Last::TO * PITCH, PITCH);
  }

  // backward uses up the units that forward left.
  static INLINE void backward(const Group &group, const real *of_outputs, real *of_inputs) {
    real *units = group.units + AT * PITCH, *own = units + threadIdx.x;
    if (has_lane()) copy<Last::ROWS>(own + Last::TO * PITCH, PITCH, of_outputs, 1);
    if (!FIXED && has_lane() && group.lost) {  // a zero adjoint would not hide a unit that is NaN
#pragma unroll 4
      for (int u = 0; u < Last::TO + Last::ROWS; u++) own[u * PITCH] = 0;
    }
    __syncthreads();
    if constexpr (!FIXED) add_gradient<Last>(group.recent + FIRST, units);
    descend<0, INPUTS>(group, units, Hidden()...);
    if (has_lane()) copy<INPUTS>(of_inputs, 1, own, PITCH);
  }

  // descend takes the adjoints through the later layers, down to COUNT units from FROM on.
  template <int FROM, int COUNT, typename Next, typename... Later>
  static INLINE void descend(const Group &group, real *units, Next, Later... later) {
    descend<Next::TO, Next::ROWS>(group, units, later...);
    if constexpr (!FIXED) add_gradient<Next>(group.recent + FIRST, units);
    pull<FROM, COUNT, Last, Next>(weights(group), units);
  }

  template <int FROM, int COUNT>
  static INLINE void descend(const Group &group, real *units) {
    pull<FROM, COUNT, Last>(weights(group), units);
  }
};
