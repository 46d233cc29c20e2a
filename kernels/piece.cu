// What the host and the kernels share. backend/cuda/internal/batch lays out the same bytes.

typedef unsigned int u32;
typedef unsigned long long u64;

#define INLINE __device__ __forceinline__

// A piece is a run of one task's lanes. Every kernel takes one allocation, the arena, which
// starts with the pieces of the launch.
struct Piece {
  // Byte offsets into the arena. Rows and carries hold element e of lane i at [e * lanes + i],
  // and a row is followed by one more element, the lane's step count.
  u64 params, rows, carries, partials, summary;
  // Each group has work_bytes of its own from work on, and a row of gradients.
  u64 work, work_bytes, gradients;
  u32 steps, stretch;  // see gradient.cu
  u32 key0, key1, iteration, purpose;
  u32 first_lane, lanes;
  u32 first_group, first_slab;  // counted over the launch
};

// piece_of finds the piece that holds a group or a slab.
template <u32 Piece::*FIRST>
INLINE Piece piece_of(const char *arena, u32 count, u32 index) {
  const Piece *pieces = (const Piece *)arena;
  u32 low = 0;
  for (u32 high = count; high - low > 1;) {
    const u32 middle = (low + high) / 2;
    if (pieces[middle].*FIRST <= index) low = middle;
    else high = middle;
  }
  return pieces[low];
}
