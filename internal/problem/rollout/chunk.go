package rollout

// ChunkEpisodes is how many episodes of an evaluation share an iteration of its stream: episode i is
// lane i % ChunkEpisodes of iteration i / ChunkEpisodes.
const ChunkEpisodes = 1 << 16
