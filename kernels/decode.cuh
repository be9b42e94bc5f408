// Step 1, in every block: from a tile of raw cells to boxes and keys.
//
// An NCHW head, for one anchor. Other memory orders differ only in Field's steps.
//
//   channel     cells, row by row
//   x y w h     . . # . . . . # .     a team reads only the columns marked #
//   objectness  = = # = = = = # =     a thread per cell compares this row with the gate
//   class 0     . . # . . . . # .
//   class 1     . . # . . . . # .
#pragma once

#include <cuda_fp16.h>

#include "job.cuh"

// Reads one cell's values of one field.
struct Cell {
    const Field& field;
    const void* data;
    long long start;

    __device__ Cell(const Field& field, const Tensors& tensors, int row, int column)
        : field(field),
          data(tensors.data[field.tensor]),
          start((long long)blockIdx.y * field.image_step + row * field.row_step +
                column * field.column_step) {}

    // Returns the code or the float as it is stored. NaN comes back as infinity.
    __device__ float raw(int offset) const {
        const long long index = start + offset;
        if (field.element_type == INT8) return static_cast<const signed char*>(data)[index];
        if (field.element_type == UINT8) return static_cast<const unsigned char*>(data)[index];
        const float value = field.element_type == FLOAT16
                                ? __half2float(static_cast<const __half*>(data)[index])
                                : static_cast<const float*>(data)[index];
        return isfinite(value) ? value : INFINITY;
    }

    __device__ float raw_channel(const Job& job, int channel) const {
        return raw(job.offsets[field.first_offset + channel]);
    }

    __device__ float probability(const Job& job, float raw) const {
        if (field.element_type <= UINT8) return job.tables[field.table_zero + int(raw)];
        // Doubles round to the same float32 as in the NumPy backend.
        if (field.sigmoid) return float(1.0 / (1.0 + exp(-double(raw))));
        return fminf(fmaxf(raw, 0.0f), 1.0f);
    }
};

struct BestClass {
    float raw;
    int index;
};

// The curves only rise, so the greatest raw value is the best class.
__device__ inline BestClass find_best_class(const Job& job, const Cell& classes) {
    BestClass best = {-INFINITY, 0};
#pragma unroll 5
    for (int index = lane_index(); index < job.class_count; index += LANES) {
        const float raw = classes.raw_channel(job, index);
        if (raw > best.raw) best = {raw, index};
    }
    for (int distance = LANES / 2; distance; distance /= 2) {
        const float raw = __shfl_xor_sync(team_mask(), best.raw, distance);
        const int index = __shfl_xor_sync(team_mask(), best.index, distance);
        if (raw > best.raw || (raw == best.raw && index < best.index)) best = {raw, index};
    }
    return best;
}

__device__ inline float4 anchor_box(const Tile& tile, int row, int column, const float* p) {
    const float x = p[0] * (2 * tile.stride) + (column - 0.5f) * tile.stride;
    const float y = p[1] * (2 * tile.stride) + (row - 0.5f) * tile.stride;
    const float half_width = p[2] * p[2] * (2 * tile.anchor_width);
    const float half_height = p[3] * p[3] * (2 * tile.anchor_height);
    return make_float4(x - half_width, y - half_height, x + half_width, y + half_height);
}

__device__ inline void offer(const Job& job, int cell, int class_id, float score) {
    if (!(score > job.conf && job.wanted_classes[class_id])) return;
    const unsigned place = atomicAdd(&job.counters[blockIdx.y].candidates, 1u);
    job.keys[size_t(blockIdx.y) * job.key_capacity + place] =
        make_key(score, cell * job.class_count + class_id);
}

// Called by a whole team.
__device__ inline void decode_cell(const Job& job, const Tensors& tensors, const Tile& tile,
                                   int position) {
    const int row = position / tile.columns, column = position % tile.columns;
    const int cell = tile.first_cell + position, lane = lane_index();

    // Lanes 0 to 3 fetch the box, and the others the objectness.
    const Cell own(lane < 4 ? tile.box : tile.objectness, tensors, row, column);
    const Cell classes(tile.classes, tensors, row, column);
    const float own_raw = own.raw_channel(job, lane < 4 ? lane : 0);
    const BestClass best = find_best_class(job, classes);
    if (__any_sync(team_mask(), own_raw == INFINITY || best.raw == INFINITY)) return;

    const float own_probability = own.probability(job, own_raw);
    const float best_probability = classes.probability(job, best.raw);
    float p[5];
    for (int i = 0; i < 5; ++i) p[i] = __shfl_sync(team_mask(), own_probability, i, LANES);
    const float objectness = p[4];

    if (lane == 0) {
        job.cell_boxes[size_t(blockIdx.y) * job.cell_count + cell] =
            anchor_box(tile, row, column, p);
        if (!job.multi_label) offer(job, cell, best.index, objectness * best_probability);
    }
    if (!job.multi_label) return;
    for (int index = lane; index < job.class_count; index += LANES) {
        const float probability = classes.probability(job, classes.raw_channel(job, index));
        offer(job, cell, index, objectness * probability);
    }
}

__device__ inline void decode_tile(const Job& job, const Tensors& tensors) {
    __shared__ Tile tile;
    __shared__ int open_positions[THREADS], open_count;

    if (threadIdx.x < sizeof(Tile) / sizeof(int)) {
        reinterpret_cast<int*>(&tile)[threadIdx.x] =
            reinterpret_cast<const int*>(job.tiles + blockIdx.x)[threadIdx.x];
    }
    if (threadIdx.x == 0) open_count = 0;
    __syncthreads();

    const int position = tile.begin + threadIdx.x;
    if (position < tile.end) {
        const Cell cell(tile.objectness, tensors, position / tile.columns,
                        position % tile.columns);
        if (cell.raw(tile.objectness_offset) > tile.gate) {
            open_positions[atomicAdd(&open_count, 1)] = position;
        }
    }
    __syncthreads();

    // Objects cover runs of cells; the list spreads a run over all teams.
    for (int i = team_index(); i < open_count; i += TEAMS) {
        decode_cell(job, tensors, tile, open_positions[i]);
    }
}
