// Step 2, in an image's last block: the next best keys, in order.
//
// NMS usually stops long before the last candidate, so keys are never sorted as a whole.
// Histograms find a floor above which a block's worth of keys remains:
//
//   ceiling                 floor                                lowest
//      |  bin 0 | bin 1 | bin 2 | bin 3: too many, split if need be | ...
//      '------- this chunk -----'
#pragma once

#include "job.cuh"

constexpr int BIN_BITS = 9;
static_assert(1 << BIN_BITS == THREADS, "each thread owns one bin");

// Returns the sum of `value` over this thread and all before it.
__device__ inline int running_total(int value) {
    __shared__ int warp_totals[THREADS / 32];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    for (int distance = 1; distance < 32; distance *= 2) {
        const int before = __shfl_up_sync(~0u, value, distance);
        if (lane >= distance) value += before;
    }
    if (lane == 31) warp_totals[warp] = value;
    __syncthreads();
    for (int earlier = 0; earlier < warp; ++earlier) value += warp_totals[earlier];
    return value;
}

// Returns a floor such that [floor, high) holds from half of `room` to `room` keys.
// [low, high) must hold more than `room`.
__device__ inline Key find_floor(const Key* keys, int count, Key low, Key high, int room) {
    __shared__ int bins[THREADS];
    int taken = 0;
    while (true) {
        const int shift = max(0, 64 - __clzll(high - low - 1) - BIN_BITS);
        bins[threadIdx.x] = 0;
        __syncthreads();
#pragma unroll 4
        for (int i = threadIdx.x; i < count; i += THREADS) {
            const Key key = keys[i];
            if (key >= low && key < high) atomicAdd(&bins[(high - 1 - key) >> shift], 1);
        }
        __syncthreads();
        const int through_own_bin = taken + running_total(bins[threadIdx.x]);
        bins[threadIdx.x] = through_own_bin;
        const int fitting_bins = __syncthreads_count(through_own_bin <= room);
        if (fitting_bins) taken = bins[fitting_bins - 1];
        __syncthreads();

        high -= Key(fitting_bins) << shift;
        if (2 * taken >= room) return high;
        if (high - low > Key(1) << shift) low = high - (Key(1) << shift);
    }
}

// The candidates that NMS works on next, best first.
struct Chunk {
    float4 boxes[THREADS];
    float scores[THREADS], angles[THREADS];
    int classes[THREADS], cells[THREADS];
    int size;
};

// Fills `chunk` with the candidates whose keys lie in [floor, ceiling).
__device__ inline void load_chunk(const Job& job, const Key* keys, int count, Key floor,
                                  Key ceiling, Chunk& chunk) {
    __shared__ Key unsorted[THREADS];
    if (threadIdx.x == 0) chunk.size = 0;
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x; i < count; i += THREADS) {
        const Key key = keys[i];
        if (key >= floor && key < ceiling) unsorted[atomicAdd(&chunk.size, 1)] = key;
    }
    __syncthreads();

    if (int(threadIdx.x) < chunk.size) {
        const Key key = unsorted[threadIdx.x];
        const unsigned cell = pair_of(key) / job.class_count;
        const size_t place = size_t(blockIdx.y) * job.cell_count + cell;
        const float4 box = job.cell_boxes[place];
        const float angle = job.rotated ? job.cell_angles[place] : 0;
        int rank = 0;
#pragma unroll 8
        for (int i = 0; i < chunk.size; ++i) rank += unsorted[i] > key;
        chunk.boxes[rank] = box;
        chunk.angles[rank] = angle;
        chunk.cells[rank] = cell;
        chunk.scores[rank] = score_of(key);
        chunk.classes[rank] = pair_of(key) % job.class_count;
    }
    __syncthreads();
}
