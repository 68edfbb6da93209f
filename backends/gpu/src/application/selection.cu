typedef unsigned long long u64;

struct Selection {
  u64 first, run, stride;
  const u64* indices;
};

__device__ inline u64 entry(Selection selection, u64 i) {
  if (selection.indices) return selection.indices[i];
  return selection.first + i / selection.run * selection.stride + i % selection.run;
}

// Each entry is `width` words, and there are `words` in all.
extern "C" __global__ void copy_selected(
    Word* target, Selection to, const Word* source, Selection from, u64 width, u64 words) {
  u64 step = (u64)gridDim.x * blockDim.x;
  for (u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x; i < words; i += step)
    target[entry(to, i / width) * width + i % width] = source[entry(from, i / width) * width + i % width];
}
