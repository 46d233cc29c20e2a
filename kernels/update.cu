// What a descent does between two gradients, as in internal/compiler/engine. A block serves one descent.
// Sizes and places come as data, so that one kernel serves every network. Only the maps' bodies are generated.

constexpr u32 THREADS = 512;

struct View {
  u32 at, rows, columns, down, across;
  INLINE u32 cell(u32 row, u32 column) const { return at + row * down + column * across; }
};

enum Kind { MAP, MULTIPLY, ORTHONORMALIZE, SKIP };

struct Op {
  double keep;
  u32 kind, body, count, first_view;
};

// A descent goes with the piece of its number. backend/cuda/internal/batch lays out the same bytes.
struct Descent {
  u64 memory, schedule, ops, views;  // byte offsets into the arena
  u32 before, after, updates;        // counts
  View params, row, means, gradient, notes;
};

INLINE void apply_body(u32 body, const View *views, double *memory);

template <int WRITTEN, int READ, int SCALARS, typename Body>
INLINE void map(const View *views, double *memory, Body body) {
#pragma unroll 1
  for (u32 column = threadIdx.x; column < views[0].columns; column += THREADS) {
    double out[WRITTEN], each[READ + 1], scalars[SCALARS + 1];
#pragma unroll
    for (int i = 0; i < READ; i++) each[i] = memory[views[WRITTEN + i].cell(0, column)];
#pragma unroll
    for (int i = 0; i < SCALARS; i++) scalars[i] = memory[views[WRITTEN + READ + i].at];
    body(scalars, each, out);
#pragma unroll
    for (int i = 0; i < WRITTEN; i++) memory[views[i].cell(0, column)] = out[i];
  }
}

INLINE double dot(const double *left, u32 left_stride, const double *right, u32 right_stride, u32 count) {
  double sum = 0;
#pragma unroll 8
  for (u32 k = 0; k < count; k++) sum += left[k * left_stride] * right[k * right_stride];
  return sum;
}

INLINE void multiply(const View to, const View left, const View right, double keep, double *memory) {
#pragma unroll 1
  for (u32 cell = threadIdx.x; cell < to.rows * to.columns; cell += THREADS) {
    const u32 i = cell / to.columns, j = cell % to.columns;
    const double sum = dot(memory + left.cell(i, 0), left.across, memory + right.cell(0, j), right.down, left.columns);
    memory[to.cell(i, j)] = keep == 0 ? sum : sum + keep * memory[to.cell(i, j)];
  }
}

// orthonormalize takes each row out of all the later ones at once. Several threads share each of their dot products.
INLINE void orthonormalize(double *rows, u32 count, u32 width) {
  __shared__ double partial[THREADS];
  const u32 sharing = least(THREADS / count, count > 1 ? 8u : 64u);
  const u32 part = threadIdx.x % sharing, terms = (width + sharing - 1 - part) / sharing;
  const auto total = [&](u32 row) {
    double sum = 0;
#pragma unroll 8
    for (u32 k = 0; k < sharing; k++) sum += partial[row * sharing + k];
    return sum;
  };
#pragma unroll 1
  for (u32 j = 0; j < count; j++) {
    double *const row = rows + j * width, *const own = rows + (j + threadIdx.x / sharing) * width;
    const bool works = threadIdx.x / sharing < count - j;
    if (works) partial[threadIdx.x] = dot(row + part, sharing, own + part, sharing, terms);
    __syncthreads();
    const double square = total(0);
    if (works && own != row) {
      const double share = total(threadIdx.x / sharing) / square;
#pragma unroll 4
      for (u32 k = part; k < width; k += sharing) own[k] -= share * row[k];
    }
    __syncthreads();
    // Nothing reads this row again.
#pragma unroll 1
    for (u32 k = threadIdx.x; k < width; k += THREADS) row[k] *= sqrt(square) / square;
  }
}

__device__ __noinline__ void run(const Op *op, u32 count, const View *all_views, double *memory) {
#pragma unroll 1
  for (const Op *end = op + count; op < end; op++) {
    const View *views = all_views + op->first_view;
    switch (op->kind) {
      case MAP: apply_body(op->body, views, memory); break;
      case MULTIPLY: multiply(views[0], views[1], views[2], op->keep, memory); break;
      case ORTHONORMALIZE: orthonormalize(memory + views[0].at, views[0].rows, views[0].columns); break;
      default: op += memory[views[0].at] == 0 ? op->count : 0;
    }
    __syncthreads();
  }
}

// gather takes the means of a piece's rows, and the sums of its groups' cells: so many weights, and then the notes.
INLINE void gather(char *arena, const Piece &piece, const Descent &d, double *memory, u32 groups, u32 weights, u32 cells) {
  const double *sums = (const double *)(arena + piece.gradients);
  const auto total = [=](u32 cell) {
    double sum = 0;
#pragma unroll 2
    for (u32 group = 0; group < groups; group++) sum += sums[u64(group) * cells + cell];
    return sum;
  };
#pragma unroll 1
  for (u32 i = threadIdx.x; i < d.gradient.columns; i += THREADS) memory[d.gradient.at + i] = i < weights ? total(i) : 0;
#pragma unroll 1
  for (u32 i = threadIdx.x; i < d.notes.columns; i += THREADS) memory[d.notes.at + i] = total(weights + i);
#pragma unroll 1
  for (u32 i = THREADS - 1 - threadIdx.x; i < d.means.columns; i += THREADS) {
    const real *column = (const real *)(arena + piece.rows) + u64(i) * piece.lanes;
    double sum = 0;
#pragma unroll 16
    for (u32 lane = 0; lane < piece.lanes; lane++) sum += column[lane];
    memory[d.means.at + i] = sum / piece.lanes;
  }
  __syncthreads();
}

// update ends the last of the updates that are done, and prepares the rollout of the next.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    update(char *arena, u64 descents_at, u64 done, u64 group_lanes, u64 weights, u64 cells) {
  Piece &piece = ((Piece *)arena)[blockIdx.x];
  const Descent &d = ((const Descent *)(arena + descents_at))[blockIdx.x];
  const Op *ops = (const Op *)(arena + d.ops);
  const View *views = (const View *)(arena + d.views);
  double *memory = (double *)(arena + d.memory);
  if (done > 0) {
    gather(arena, piece, d, memory, (piece.lanes + u32(group_lanes) - 1) / u32(group_lanes), weights, cells);
    run(ops + d.before, d.after, views, memory);
  }
  if (done == d.updates) return;
  const double *row = (const double *)(arena + d.schedule) + done * d.row.columns;
#pragma unroll 1
  for (u32 i = threadIdx.x; i < d.row.columns; i += THREADS) memory[d.row.at + i] = row[i];
  __syncthreads();
  run(ops, d.before, views, memory);
#pragma unroll 1
  for (u32 i = threadIdx.x; i < d.params.columns; i += THREADS) ((real *)(arena + piece.params))[i] = memory[d.params.at + i];
  if (threadIdx.x == 0) {
    piece.steps = u32(row[0]);
    piece.iteration += done > 0;
  }
}
