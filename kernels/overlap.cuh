// Whether one box suppresses another.
#pragma once

#include "job.cuh"

__device__ inline bool upright_overlap(const Job& job, float4 a, float4 b) {
    const float width = fminf(a.z, b.z) - fmaxf(a.x, b.x);
    const float height = fminf(a.w, b.w) - fmaxf(a.y, b.y);
    if (width <= 0 || height <= 0) return false;
    const float shared = width * height;
    const float areas = (a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y);
    return shared / (areas - shared) > job.iou;
}

// The variances of a box along its own axes.
struct Gaussian {
    float along, across;

    __device__ explicit Gaussian(float4 box)
        : along((box.z - box.x) * (box.z - box.x) / 12),
          across((box.w - box.y) * (box.w - box.y) / 12) {}

    // The form of the covariance's adjugate, at a step of (dx, dy).
    __device__ float form(float angle, float dx, float dy) const {
        const float sine = sinf(angle), cosine = cosf(angle);
        const float forwards = dx * cosine + dy * sine, sideways = dy * cosine - dx * sine;
        return along * sideways * sideways + across * forwards * forwards;
    }
};

// ProbIoU falls with the Bhattacharyya distance.
__device__ inline bool rotated_overlap(const Job& job, float4 a, float a_angle, float4 b,
                                       float b_angle) {
    if (!(a.z > a.x && a.w > a.y && b.z > b.x && b.w > b.y)) return false;
    const Gaussian p(a), q(b);
    const float dx = (a.x + a.z - b.x - b.z) / 2, dy = (a.y + a.w - b.y - b.w) / 2;
    const float traces = p.along + p.across + q.along + q.across;
    if (dx * dx + dy * dy >= 4.01f * job.rotated_limit * traces) return false;

    const float turn = sinf(a_angle - b_angle);
    const float determinant = (p.along + q.along) * (p.across + q.across) +
                              (p.along - p.across) * (q.along - q.across) * turn * turn;
    const float spread = sqrtf(p.along * p.across) * sqrtf(q.along * q.across);
    const float forms = p.form(a_angle, dx, dy) + q.form(b_angle, dx, dy);
    return forms / determinant / 4 + logf(determinant / (4 * spread)) / 2 < job.rotated_limit;
}
