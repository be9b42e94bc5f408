// Step 3, in an image's last block: NMS, on a group of 64 candidates at a time.
//
// Rivals are the earlier boxes that can still suppress: the kept ones for exact NMS, all
// for fast NMS. A team finds one box's victims in the group, as a 64-bit row:
//
//              candidate 0 1 2 3 ...
//   any rival            . . # .        #: the overlap is above iou
//   candidate 0            # . #
//   candidate 1              . .
#pragma once

#include "job.cuh"
#include "rank.cuh"

typedef unsigned long long Bits;
static_assert(TEAMS == 64, "a row has one bit per team");

struct Progress {
    int kept, rivals;
};

__device__ inline bool overlap(const Job& job, float4 a, float4 b) {
    const float width = fminf(a.z, b.z) - fmaxf(a.x, b.x);
    const float height = fminf(a.w, b.w) - fmaxf(a.y, b.y);
    if (width <= 0 || height <= 0) return false;
    const float shared = width * height;
    const float areas = (a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y);
    return shared / (areas - shared) > job.iou;
}

__device__ inline Bits any_of_lanes(Bits bits, int lanes) {
    for (int distance = lanes / 2; distance; distance /= 2) {
        bits |= __shfl_xor_sync(~0u, bits, distance);
    }
    return bits;
}

struct Overlaps {
    Bits rows[TEAMS];
    Bits of_rivals[WARPS];
};

struct Group {
    const float4* boxes;
    const int* classes;
    int size;
};

// Returns this lane's share of a box's victims among the candidates from `first` on.
__device__ inline Bits victims(const Job& job, const Group& group, int first, float4 box,
                               int class_id) {
    Bits row = 0;
    for (int i = first + lane_index(); i < group.size; i += LANES) {
        if (job.agnostic || group.classes[i] == class_id) {
            row |= Bits(overlap(job, box, group.boxes[i])) << i;
        }
    }
    return row;
}

__device__ inline void find_overlaps(const Job& job, const Group& group, int rivals,
                                     Overlaps& overlaps) {
    const int team = team_index();
    Bits row = 0, beaten = 0;
    if (team < group.size) {
        row = victims(job, group, team + 1, group.boxes[team], group.classes[team]);
    }
    for (int i = team; i < rivals; i += TEAMS) {
        const size_t rival = size_t(blockIdx.y) * job.max_candidates + i;
        beaten |= victims(job, group, 0, job.rival_boxes[rival], job.rival_classes[rival]);
    }
    row = any_of_lanes(row, LANES);
    beaten = any_of_lanes(beaten, 32);
    if (lane_index() == 0) overlaps.rows[team] = row;
    if (threadIdx.x % 32 == 0) overlaps.of_rivals[threadIdx.x / 32] = beaten;
}

// Returns the candidates to keep. Called by whole warps, which all get the same answer.
__device__ inline Bits resolve(const Job& job, const Overlaps& overlaps, int size) {
    const Bits* rows = overlaps.rows;
    const int lane = threadIdx.x % 32;
    Bits dead = overlaps.of_rivals[lane % WARPS];
    if (job.fast_nms) dead |= rows[lane] | rows[lane + 32];
    Bits alive = ~any_of_lanes(dead, 32) & ~Bits(0) >> (TEAMS - size);
    if (job.fast_nms) return alive;
    for (Bits waiting = alive; waiting; waiting &= alive & (waiting - 1)) {
        alive &= ~rows[__ffsll(waiting) - 1];
    }
    return alive;
}

// Appends the chunk's survivors to the results, until there are max_det.
__device__ inline void suppress_chunk(const Job& job, const Chunk& chunk, Progress& progress) {
    __shared__ Overlaps overlaps;
    __shared__ int newly_kept;
    const int size = chunk.size;
    for (int begin = 0; begin < size && progress.kept < job.max_det; begin += TEAMS) {
        const Group group = {chunk.boxes + begin, chunk.classes + begin, min(TEAMS, size - begin)};
        find_overlaps(job, group, progress.rivals, overlaps);
        __syncthreads();

        if (threadIdx.x < TEAMS) {
            const Bits kept = resolve(job, overlaps, group.size);
            const int own = begin + threadIdx.x;
            const int kept_before = __popcll(kept & ((Bits(1) << threadIdx.x) - 1));
            const bool is_kept = kept >> threadIdx.x & 1;
            if (is_kept && progress.kept + kept_before < job.max_det) {
                const size_t place =
                    size_t(blockIdx.y) * job.max_det + progress.kept + kept_before;
                job.result_boxes[place] = chunk.boxes[own];
                job.result_scores[place] = chunk.scores[own];
                job.result_classes[place] = chunk.classes[own];
            }
            if (job.fast_nms ? own < size : is_kept) {
                const size_t place = size_t(blockIdx.y) * job.max_candidates + progress.rivals +
                                     (job.fast_nms ? threadIdx.x : kept_before);
                job.rival_boxes[place] = chunk.boxes[own];
                job.rival_classes[place] = chunk.classes[own];
            }
            if (threadIdx.x == 0) newly_kept = __popcll(kept);
        }
        __syncthreads();
        progress.kept += newly_kept;
        progress.rivals += job.fast_nms ? group.size : newly_kept;
    }
}
