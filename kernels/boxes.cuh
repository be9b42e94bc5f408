// The box codings: four values, each through a curve, times a factor, plus the cell's origin.
#pragma once

#include "job.cuh"

// Returns the mean bin of one side under its softmax. Two lanes share each side.
__device__ inline float mean_bin(const Cell& box) {
    constexpr int AT_ONCE = 8;
    const int bins = box.field.count / 4, first = lane_index() % 4 * bins;
    float peak = -INFINITY, weights = 0, moments = 0;
    for (int begin = lane_index() / 4; begin < bins; begin += 2 * AT_ONCE) {
        float logits[AT_ONCE], highest = peak;
        box.typed([&](auto* values) {
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                logits[i] = as_float(values[box.offset(first + min(begin + 2 * i, bins - 1))]);
            }
        });
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            logits[i] = begin + 2 * i < bins ? box.activated(logits[i]) : -INFINITY;
            highest = fmaxf(highest, logits[i]);
        }
        const float fade = expf(peak - highest);
        weights *= fade, moments *= fade, peak = highest;
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            const float weight = expf(logits[i] - peak);
            weights += weight, moments += weight * (begin + 2 * i);
        }
    }
    const float share = expf(peak - fmaxf(peak, __shfl_xor_sync(team_mask(), peak, 4)));
    weights *= share, moments *= share;
    weights += __shfl_xor_sync(team_mask(), weights, 4);
    moments += __shfl_xor_sync(team_mask(), moments, 4);
    return as_float(moments / weights);
}

// Returns box value `side` in pixels from the cell's origin.
__device__ inline float in_pixels(const Job& job, const Tile& tile, int side, float value) {
    if (side >= 2 && job.box_curve == SQUARE) value *= value;
    if (side >= 2 && job.box_curve == EXP) value = expf(fminf(value, job.max_log_size));
    return value * tile.box_factors[side];
}

// A rotated box comes back as its corners before the turn about its centre.
__device__ inline float4 place_box(const Job& job, const Tile& tile, int row, int column,
                                   const float* v, float angle) {
    const float x = (column + job.origin) * tile.stride, y = (row + job.origin) * tile.stride;
    if (job.centred) {
        const float cx = x + v[0], cy = y + v[1];
        return make_float4(cx - v[2] / 2, cy - v[3] / 2, cx + v[2] / 2, cy + v[3] / 2);
    }
    float dx = 0, dy = 0;
    if (job.rotated) {
        // Distances run along the turned axes, so the centre swings about the cell.
        const float u = (v[0] + v[2]) / 2, w = (v[1] + v[3]) / 2;
        const float sine = sinf(angle), cosine = cosf(angle);
        dx = u * (cosine - 1) - w * sine, dy = u * sine + w * (cosine - 1);
    }
    return make_float4(x + v[0] + dx, y + v[1] + dy, x + v[2] + dx, y + v[3] + dy);
}
