// A block runs a group of one piece's lanes, a thread to a lane. Where IN_STEP, its threads share
// work and meet at barriers, so none may leave early: those past the piece's end copy its last lane.
// A block may have more THREADS than lanes. The others only help with the networks' products.

#ifndef shared_memory
extern __shared__ __align__(16) char shared_memory[];
#endif

INLINE bool has_lane() { return THREADS == GROUP || threadIdx.x < GROUP; }

struct Group {
  const Piece piece;
  const real *const tables;
  const real *params;
  real *units;   // see network.cu
  real *recent;  // the gradient of the last few steps
  real *work, *row;
  u32 number;        // within the piece
  u32 index, lane;   // this thread's, within the piece and within the task
  bool spare, lost;  // a spare thread is lost from the start

  INLINE Group(char *arena, const real *tables, u32 pieces)
      : piece(piece_of<&Piece::first_group>(arena, pieces, blockIdx.x)), tables(tables) {
    number = blockIdx.x - piece.first_group;
    index = number * GROUP + threadIdx.x;
    lost = spare = index >= piece.lanes;
    if (IN_STEP && spare) index = piece.lanes - 1;
    lane = piece.first_lane + index;
    row = (real *)(arena + piece.rows) + index;
    work = (real *)(arena + piece.work + number * piece.work_bytes);
    real *shared = (real *)shared_memory;
    units = claim(UNITS_SHARED ? shared : work, UNITS);
    recent = claim(RECENT_SHARED ? shared : work, (WEIGHTS + GROUP - 1) / GROUP * GROUP);
    params = (const real *)(arena + piece.params);
    if constexpr (PARAMS_SHARED) {
#pragma unroll 4
      for (int i = threadIdx.x; i < PARAMS; i += THREADS) shared[i] = params[i];
      __syncthreads();
      params = shared;
    }
  }

  static INLINE real *claim(real *&free, int count) { return (free += count) - count; }
};

// most gives every thread the greatest of the lanes' values.
INLINE u32 most(u32 value) {
  __shared__ u32 values[GROUP];
  if (has_lane()) values[threadIdx.x] = value;
  __syncthreads();
  value = 0;
#pragma unroll 4
  for (int i = 0; i < GROUP; i++) value = greatest(value, values[i]);
  __syncthreads();  // the next call overwrites them
  return value;
}

// An array that could fit in registers must never be indexed at run time.
template <int COUNT>
INLINE void copy(real *to, u64 to_stride, const real *from, u64 from_stride) {
  constexpr int COPIES = COUNT <= 256 ? 256 : 4;
#pragma unroll COPIES
  for (int e = 0; e < COUNT; e++) to[e * to_stride] = from[e * from_stride];
}
