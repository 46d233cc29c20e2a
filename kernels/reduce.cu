// Sums over each piece's rows, in float64. Their order follows from the piece alone.
//
// A piece's summary is a pair for each statistic, a pair for the step counts, the products, and
// then the sums of gradient.cu.

constexpr u32 THREADS = 256;
constexpr u32 TILE = 32;

// fold combines one value from each thread of the block, as a tree, and gives all of them the result.
template <typename Combine>
INLINE double fold(double value, Combine combine) {
  __shared__ double values[THREADS];
  values[threadIdx.x] = value;
  __syncthreads();
  for (u32 half = THREADS / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + half]);
    __syncthreads();
  }
  value = values[0];
  __syncthreads();  // the next fold overwrites it
  return value;
}

// reduce folds the terms of a column, none of which may lose to 0 in combine.
template <typename Term, typename Combine>
INLINE double reduce(const real *column, u32 lanes, Term term, Combine combine) {
  double value = 0;
#pragma unroll 8
  for (u32 i = threadIdx.x; i < lanes; i += THREADS) value = combine(value, term(double(column[i])));
  return fold(value, combine);
}

// moments has a block for each statistic of each piece, which gives the mean and the sum of
// squared deviations, and one more for the sum and the greatest of the step counts.
extern "C" __global__ void __launch_bounds__(THREADS) moments(char *arena, u64 stats, u64 width) {
  const u32 blocks = u32(stats) + 1, element = blockIdx.x % blocks;
  const Piece piece = ((const Piece *)arena)[blockIdx.x / blocks];
  const real *column = (const real *)(arena + piece.rows) + (element < stats ? element : width) * piece.lanes;
  const auto add = [](double a, double b) { return a + b; };
  double first, second;
  if (element < stats) {
    // Summing the gaps from one of the values keeps the mean of equal values exact.
    const double origin = column[0] - column[0] == 0 ? column[0] : 0;
    first = origin + reduce(column, piece.lanes, [=](double x) { return x - origin; }, add) / piece.lanes;
    second = reduce(column, piece.lanes, [=](double x) { return (x - first) * (x - first); }, add);
  } else {
    const auto itself = [](double x) { return x; };
    first = reduce(column, piece.lanes, itself, add);
    second = reduce(column, piece.lanes, itself, [](double a, double b) { return a > b ? a : b; });
  }
  if (threadIdx.x == 0) {
    double *pair = (double *)(arena + piece.summary) + 2 * element;
    pair[0] = first;
    pair[1] = second;
  }
}

// A tile is at most TILE by TILE cells of one product.
struct Tile {
  u64 cell, mirror;  // the index of its first cell, and that of its transpose's or else NO_MIRROR
  u32 left, height;  // elements of the row
  u32 right, width;
  u64 stride;  // the product's width
};
constexpr u64 NO_MIRROR = ~0ull;

// stage copies TILE lanes of count elements to shared memory, and pads them with zeros.
// A warp reads neighbouring lanes; the odd row length spreads its writes over the banks.
INLINE void stage(double (&to)[TILE][TILE + 1], const real *from, u64 stride, u32 count, u32 lanes) {
  const u32 lane = threadIdx.x % TILE;
#pragma unroll
  for (u32 pass = 0; pass < TILE * TILE / THREADS; pass++) {
    const u32 e = pass * (THREADS / TILE) + threadIdx.x / TILE;
    to[lane][e] = e < count && lane < lanes ? double(from[e * stride + lane]) : 0;
  }
}

// products has a block for each tile of each slab, a run of a piece's lanes. A thread owns four
// cells and adds the slab's lanes to them in order.
extern "C" __global__ void __launch_bounds__(THREADS)
    products(char *arena, u64 pieces, u64 tiles_at, u64 tiles, u64 slab_lanes, u64 cells) {
  constexpr u32 HALF = TILE / 2;
  static_assert(HALF * HALF == THREADS, "a thread owns 2 by 2 cells");
  __shared__ double left[TILE][TILE + 1], right[TILE][TILE + 1];
  const Tile tile = ((const Tile *)(arena + tiles_at))[blockIdx.x % u32(tiles)];
  const Piece piece = piece_of<&Piece::first_slab>(arena, pieces, blockIdx.x / u32(tiles));
  const u32 slab = blockIdx.x / u32(tiles) - piece.first_slab;
  const u32 first = slab * u32(slab_lanes), end = first + slab_lanes < piece.lanes ? first + slab_lanes : piece.lanes;
  const real *rows = (const real *)(arena + piece.rows);
  const u64 stride = piece.lanes;
  const u32 y = threadIdx.x / HALF, x = threadIdx.x % HALF;

  double sums[2][2] = {};
  for (u32 at = first; at < end; at += TILE) {
    stage(left, rows + tile.left * stride + at, stride, tile.height, end - at);
    stage(right, rows + tile.right * stride + at, stride, tile.width, end - at);
    __syncthreads();
#pragma unroll
    for (u32 lane = 0; lane < TILE; lane++) {
#pragma unroll
      for (u32 k = 0; k < 4; k++) sums[k / 2][k % 2] += left[lane][y + k / 2 * HALF] * right[lane][x + k % 2 * HALF];
    }
    __syncthreads();
  }

  double *partial = (double *)(arena + piece.partials) + slab * cells;
#pragma unroll
  for (u32 k = 0; k < 4; k++) {
    const u32 i = y + k / 2 * HALF, j = x + k % 2 * HALF;
    if (i >= tile.height || j >= tile.width) continue;
    partial[tile.cell + i * tile.stride + j] = sums[k / 2][k % 2];
    if (tile.mirror != NO_MIRROR) partial[tile.mirror + j * tile.stride + i] = sums[k / 2][k % 2];
  }
}

// total has a thread for each cell of each piece. It adds in order the partial sums, each of a run
// of lanes, and writes the summary from the cell first on.
template <u64 Piece::*PARTIALS>
INLINE void total(char *arena, u64 first, u64 run, u64 cells) {
  const u32 blocks = (cells + THREADS - 1) / THREADS;
  const Piece piece = ((const Piece *)arena)[blockIdx.x / blocks];
  const u64 cell = u64(blockIdx.x % blocks) * THREADS + threadIdx.x;
  if (cell >= cells) return;
  const double *partial = (const double *)(arena + piece.*PARTIALS) + cell;
  double sum = 0;
  for (u32 lane = 0; lane < piece.lanes; lane += run, partial += cells) sum += *partial;
  ((double *)(arena + piece.summary))[first + cell] = sum;
}

extern "C" __global__ void __launch_bounds__(THREADS) total_products(char *arena, u64 first, u64 slab_lanes, u64 cells) {
  total<&Piece::partials>(arena, first, slab_lanes, cells);
}

extern "C" __global__ void __launch_bounds__(THREADS) total_gradients(char *arena, u64 first, u64 group_lanes, u64 cells) {
  total<&Piece::gradients>(arena, first, group_lanes, cells);
}
