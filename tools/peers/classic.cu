// The usual pair of kernels: a thread per anchor with an atomic append, then fast NMS.
//
//   Results: [count][x1 y1 x2 y2 score class cell keep] x CAPACITY, in order of arrival

constexpr int LEVELS = 3, ANCHORS = 3, CAPACITY = 1024;

struct Head {
    int rows, columns, first_cell;
    float scale, zero_point, stride, anchors[ANCHORS][2];
};
struct Model {
    Head heads[LEVELS];
    int cells, classes, logits;
    float conf;
};
struct Row {
    float left, top, right, bottom, score, label, cell, keep;
};
struct Results {
    int count;
    Row rows[CAPACITY];
};

extern "C" __global__ void decode(const signed char* p3, const signed char* p4,
                                  const signed char* p5, Results* results, Model model) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= model.cells) return;
    const int level = (cell >= model.heads[1].first_cell) + (cell >= model.heads[2].first_cell);
    const Head& head = model.heads[level];
    const int plane = head.rows * head.columns;
    const int anchor = (cell - head.first_cell) / plane, place = (cell - head.first_cell) % plane;
    const signed char* codes = (level == 0 ? p3 : level == 1 ? p4 : p5) +
                               anchor * (5 + model.classes) * plane + place;
    const auto probability = [&](int code) {
        const float value = (code - head.zero_point) * head.scale;
        return model.logits ? 1 / (1 + expf(-value)) : value;
    };

    const float objectness = probability(codes[4 * plane]);
    if (objectness <= model.conf) return;
    int best = -129, label = 0;
    for (int i = 0; i < model.classes; ++i) {
        const int code = codes[(5 + i) * plane];
        if (code > best) best = code, label = i;
    }
    const float score = objectness * probability(best);
    if (score <= model.conf) return;
    const int index = atomicAdd(&results->count, 1);
    if (index >= CAPACITY) return;

    const float x = (probability(codes[0]) * 2 - 0.5f + place % head.columns) * head.stride;
    const float y = (probability(codes[plane]) * 2 - 0.5f + place / head.columns) * head.stride;
    const float w = probability(codes[2 * plane]), h = probability(codes[3 * plane]);
    const float dx = 2 * w * w * head.anchors[anchor][0], dy = 2 * h * h * head.anchors[anchor][1];
    results->rows[index] = {x - dx, y - dy, x + dx, y + dy, score, float(label), float(cell), 1};
}

extern "C" __global__ void fast_nms(Results* results, float iou) {
    const int count = min(results->count, CAPACITY), index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    const Row own = results->rows[index];
    for (int i = 0; i < count; ++i) {
        const Row& other = results->rows[i];
        if (other.label != own.label) continue;
        if (other.score < own.score || (other.score == own.score && other.cell >= own.cell)) continue;
        const float shared = fmaxf(fminf(own.right, other.right) - fmaxf(own.left, other.left), 0) *
                             fmaxf(fminf(own.bottom, other.bottom) - fmaxf(own.top, other.top), 0);
        const float areas = (own.right - own.left) * (own.bottom - own.top) +
                            (other.right - other.left) * (other.bottom - other.top);
        if (shared > iou * (areas - shared)) {
            results->rows[index].keep = 0;
            return;
        }
    }
}
