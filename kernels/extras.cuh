// Step 4: what is read only for the boxes that survive.
#pragma once

#include "job.cuh"

// In an image's last block: copies out each result's angle, keypoints or coefficients.
__device__ inline void copy_extras(const Job& job, const Tensors& tensors, int kept) {
    const size_t first_row = size_t(blockIdx.y) * job.max_det;
    for (int i = team_index(); i < kept; i += TEAMS) {
        const int cell = job.result_cells[first_row + i];
        const size_t scratch = size_t(blockIdx.y) * job.cell_count + cell;
        float* extras = job.result_extras + (first_row + i) * job.extra_count;
        if (job.rotated) {
            if (lane_index() == 0) *extras = job.cell_angles[scratch];
            continue;
        }
        const Tile& tile = job.tiles[job.cell_tiles[scratch]];
        const Cell values = cell_at(job, tensors, tile, tile.extras, cell - tile.first_cell);
        for (int channel = lane_index(); channel < job.extra_count; channel += LANES) {
            extras[channel] = values.value(channel);
        }
    }
}

// A box's part of the prototypes, and where its logits go.
struct Crop {
    long long first_logit;
    int left, top, right, bottom;
};

struct MaskJob {
    Lookups lookups;
    const void* data;
    // In mapped host memory.
    const Crop* crops;
    const float* coefficients;
    float* logits;

    Field prototypes;
    int image;
};

// A launch of its own, once the host has made room. The grid is (masks, shares of a mask).
extern "C" __global__ void __launch_bounds__(THREADS) mix_prototypes(MaskJob job) {
    __shared__ float weights[THREADS];
    __shared__ Crop crop;
    const int channels = job.prototypes.count;
    if (int(threadIdx.x) < channels) {
        weights[threadIdx.x] = job.coefficients[blockIdx.x * channels + threadIdx.x];
    }
    if (threadIdx.x == THREADS - 1) crop = job.crops[blockIdx.x];
    __syncthreads();

    const int width = crop.right - crop.left, area = width * (crop.bottom - crop.top);
    for (int i = blockIdx.y * THREADS + threadIdx.x; i < area; i += gridDim.y * THREADS) {
        const Cell pixel(job.prototypes, job.lookups, job.data, job.image, crop.top + i / width,
                         crop.left + i % width);
        job.logits[crop.first_logit + i] = pixel.typed([&](auto* values) {
            float sum = 0;
#pragma unroll 8
            for (int c = 0; c < channels; ++c) {
                sum += weights[c] * pixel.activated(as_float(values[pixel.offset(c)]));
            }
            return sum;
        });
    }
}
