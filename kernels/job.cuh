// What the host hands to the kernel. edgepost/backends/cuda/structs.py mirrors these
// structs, member for member.
#pragma once

typedef unsigned long long Key;

constexpr int THREADS = 512;  // per block, and cells per tile
constexpr int LANES = 8;      // threads in a team; a team shares one cell or one box
constexpr int TEAMS = THREADS / LANES;
constexpr int MAX_TENSORS = 32;

enum ElementType { INT8, UINT8, FLOAT16, FLOAT32 };

// One anchor's share of a field. In elements, a value lies at
//   offsets[first_offset + channel] + image * image_step + row * row_step + column * column_step
struct Field {
    int tensor;
    int element_type;
    int first_offset;
    int image_step, row_step, column_step;
    int table_zero;  // 8-bit tensors: the index of code 0 in Job::tables
    int sigmoid;     // float tensors: whether the values are logits
};

// Up to THREADS consecutive cells of one anchor's grid: the work of one block.
struct Tile {
    Field box, objectness, classes;
    int objectness_offset;  // spares the gate a look-up in Job::offsets
    int first_cell;         // the number of the grid's first cell
    int begin, end;         // positions in the grid, row by row
    int columns;
    float gate;  // a cell whose raw objectness is not above this is skipped
    float stride, anchor_width, anchor_height;
};

// Both are zero between launches.
struct Counters {
    unsigned candidates, finished_tiles;
};

struct Job {
    const Tile* tiles;
    const int* offsets;
    const float* tables;
    const int* wanted_classes;

    // Scratch in device memory, with one part per image.
    Counters* counters;
    Key* keys;            // key_capacity each: room for every possible candidate
    float4* cell_boxes;   // cell_count each
    float4* rival_boxes;  // max_candidates each
    int* rival_classes;   // max_candidates each

    // Results in mapped host memory, max_det rows per image. The count is written last.
    float4* result_boxes;
    float* result_scores;
    long long* result_classes;
    int* result_counts;

    int cell_count, class_count, key_capacity, max_candidates, max_det;
    int multi_label, agnostic, fast_nms;
    float conf, iou, best_possible_score;
    int padding;
};

struct Tensors {
    const void* data[MAX_TENSORS];
};

// A greater key is a better candidate: by score, then the earlier cell, then the lower
// class. No two are equal, so the order in which threads arrive never shows.
//
//   63           32 31                              0
//   [ score's bits ][ ~(cell * class_count + class) ]
__device__ inline Key make_key(float score, unsigned pair) {
    return Key(__float_as_uint(score)) << 32 | ~pair;
}
__device__ inline float score_of(Key key) { return __uint_as_float(unsigned(key >> 32)); }
__device__ inline unsigned pair_of(Key key) { return ~unsigned(key); }

__device__ inline int team_index() { return threadIdx.x / LANES; }
__device__ inline int lane_index() { return threadIdx.x % LANES; }
__device__ inline unsigned team_mask() {
    return ((1u << LANES) - 1) << (threadIdx.x % 32 / LANES * LANES);
}
