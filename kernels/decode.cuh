// Step 1, in every block: from a tile of raw cells to boxes and keys.
//
// An NCHW head, for one anchor. Other memory orders differ only in Field's steps.
//
//   channel     cells, row by row
//   x y w h     . . # . . . . # .     a team reads only the columns marked #
//   objectness  = = # = = = = # =     a thread per cell compares this row with the gate
//   class 0     . . # . . . . # .
//   class 1     . . # . . . . # .
//
// Without objectness, eight threads per cell share out the class rows and compare those.
#pragma once

#include "boxes.cuh"
#include "job.cuh"

struct BestClass {
    float raw;
    int index;
};

// The curves only rise, so the greatest raw value is the best class.
__device__ inline BestClass find_best_class(const Cell& classes) {
    BestClass best = {-INFINITY, 0};
    classes.typed([&](auto* values) {
#pragma unroll 5
        for (int index = lane_index(); index < classes.field.count; index += LANES) {
            const float raw = as_float(values[classes.offset(index)]);
            if (raw > best.raw) best = {raw, index};
        }
    });
    for (int distance = LANES / 2; distance; distance /= 2) {
        const float raw = __shfl_xor_sync(team_mask(), best.raw, distance);
        const int index = __shfl_xor_sync(team_mask(), best.index, distance);
        if (raw > best.raw || (raw == best.raw && index < best.index)) best = {raw, index};
    }
    return best;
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
    const int cell = tile.first_cell + position, lane = lane_index();
    const auto at = [&](const Field& field) { return cell_at(job, tensors, tile, field, position); };

    // Lanes 0 to 3 fetch the box, and each of the others a field of one channel.
    const Cell own = at(lane < 4    ? tile.box
                        : lane == 4 ? tile.objectness
                        : lane == 5 ? tile.angle
                        : lane == 6 ? tile.class_id
                                    : tile.row_count);
    const Cell classes = at(tile.classes);
    const bool fetches = lane < 4 ? job.box_curve != MEAN : own.field.count;
    const float own_raw = fetches ? own.raw(lane < 4 ? lane : 0) : 0;
    BestClass best = find_best_class(classes);
    float value = fetches ? own.activated(own_raw) : 1;
    if (job.box_curve == MEAN) {
        const float distance = mean_bin(at(tile.box));
        if (lane < 4) value = distance;
    }
    if (__any_sync(team_mask(), value == INFINITY || best.raw == INFINITY)) return;

    if (lane < 4) value = in_pixels(job, tile, lane, value);
    float v[LANES];
    for (int i = 0; i < LANES; ++i) v[i] = __shfl_sync(team_mask(), value, i, LANES);
    const float objectness = v[4], angle = v[5] * job.angle_factor + job.angle_shift;
    if (tile.row_count.count && !(position < v[7])) return;
    if (tile.class_id.count) {
        if (!(v[6] > -0.5f)) return;
        best.index = int(fminf(rintf(v[6]), job.class_count - 1));
    }

    if (lane == 0) {
        const size_t place = size_t(blockIdx.y) * job.cell_count + cell;
        const int row = position / tile.columns, column = position % tile.columns;
        job.cell_boxes[place] = place_box(job, tile, row, column, v, angle);
        if (job.rotated) job.cell_angles[place] = angle;
        if (tile.extras.count) job.cell_tiles[place] = blockIdx.x;
        if (!job.multi_label) {
            offer(job, cell, best.index, objectness * classes.activated(best.raw));
        }
    }
    if (!job.multi_label) return;
    for (int index = lane; index < job.class_count; index += LANES) {
        offer(job, cell, index, objectness * classes.value(index));
    }
}

// Returns a position that passes the gate, or -1. One thread alone returns each.
__device__ inline int pass_gate(const Job& job, const Tensors& tensors, const Tile& tile,
                                int* passes) {
    const Field& gated = tile.objectness.count ? tile.objectness : tile.classes;
    const bool shared = gated.count > 1;
    // Neighbouring threads read neighbouring memory.
    const int own = !shared ? threadIdx.x : tile.side_by_side ? team_index() : threadIdx.x % TEAMS;
    const int position = tile.begin + own;
    if (position >= tile.end) return -1;
    const Cell cell = cell_at(job, tensors, tile, gated, position);
    if (!shared) return cell.raw_at(tile.gate_offset) > tile.gate ? position : -1;

    const int first = tile.side_by_side ? lane_index() : threadIdx.x / TEAMS;
    const float best = cell.typed([&](auto* values) {
        float best = -INFINITY;
#pragma unroll 10
        for (int index = first; index < gated.count; index += LANES) {
            best = fmaxf(best, as_float(values[cell.offset(index)]));
        }
        return best;
    });
    return best > tile.gate && atomicAdd(&passes[own], 1) == 0 ? position : -1;
}

__device__ inline void decode_tile(const Job& job, const Tensors& tensors) {
    __shared__ Tile tile;
    __shared__ int open_positions[THREADS], open_count, passes[TEAMS];

    if (threadIdx.x < sizeof(Tile) / sizeof(int)) {
        reinterpret_cast<int*>(&tile)[threadIdx.x] =
            reinterpret_cast<const int*>(job.tiles + blockIdx.x)[threadIdx.x];
    }
    if (threadIdx.x == 0) open_count = 0;
    if (threadIdx.x < TEAMS) passes[threadIdx.x] = 0;
    __syncthreads();

    const int position = pass_gate(job, tensors, tile, passes);
    if (position >= 0) open_positions[atomicAdd(&open_count, 1)] = position;
    __syncthreads();

    // Objects cover runs of cells; the list spreads a run over all teams.
    for (int i = team_index(); i < open_count; i += TEAMS) {
        decode_cell(job, tensors, tile, open_positions[i]);
    }
}
