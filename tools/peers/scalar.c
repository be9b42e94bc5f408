// A scalar scan of int8 codes, a sort and greedy NMS, as vendors' C++ demos have it.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

enum { MAX_DET = 300, BINS = 16 };

typedef struct { float x1, y1, x2, y2, score, label; } Row;
typedef struct { Row row; int order; } Candidate;

typedef struct {
    int8_t *nchw;  // where a blocked tensor is repacked to, or else NULL
    int channels, zero, logits;
    float scale;
} Tensor;

typedef struct {
    int boxes, classes;  // tensors; the same one if there are anchors
    int rows, columns, stride, anchor_count;
    int threshold;  // a code
    float anchors[6];
} Level;

typedef struct {
    Tensor tensors[9];
    Level levels[3];
    Candidate *candidates;
    Row *kept;
    int class_count, block;
    float conf, iou;
} Model;

static float real(const Tensor *tensor, int code) {
    float value = (code - tensor->zero) * tensor->scale;
    return tensor->logits ? 1 / (1 + expf(-value)) : value;
}

static const int8_t *as_nchw(const Tensor *tensor, const int8_t *codes, int cells, int block) {
    if (!tensor->nchw) return codes;
    int8_t *restrict target = tensor->nchw;
    for (int channel = 0; channel < tensor->channels; channel++) {
        const int8_t *source = codes + channel / block * cells * block + channel % block;
        for (int cell = 0; cell < cells; cell++) *target++ = source[cell * block];
    }
    return tensor->nchw;
}

static int best_class(const int8_t *codes, int cells, int count) {
    int best = 0, top = codes[0];
    for (int label = 1; label < count; label++)
        if (codes[label * cells] > top) top = codes[label * cells], best = label;
    return best;
}

static int scan_anchored(const Model *model, const Level *level, const int8_t *codes, int count) {
    const Tensor *tensor = &model->tensors[level->boxes];
    const int cells = level->rows * level->columns, threshold = level->threshold;
    for (int anchor = 0; anchor < level->anchor_count; anchor++) {
        const int8_t *planes = codes + anchor * (5 + model->class_count) * cells;
        for (int cell = 0; cell < cells; cell++) {
            const int8_t *p = planes + cell;
            if (p[4 * cells] <= threshold) continue;
            int label = best_class(p + 5 * cells, cells, model->class_count);
            float score = real(tensor, p[4 * cells]) * real(tensor, p[(5 + label) * cells]);
            if (score <= model->conf) continue;
            float x = (real(tensor, p[0]) * 2 - 0.5f + cell % level->columns) * level->stride;
            float y = (real(tensor, p[cells]) * 2 - 0.5f + cell / level->columns) * level->stride;
            float w = real(tensor, p[2 * cells]), h = real(tensor, p[3 * cells]);
            w = 2 * w * w * level->anchors[2 * anchor];
            h = 2 * h * h * level->anchors[2 * anchor + 1];
            model->candidates[count] = (Candidate){{x - w, y - h, x + w, y + h, score, label}, count};
            count++;
        }
    }
    return count;
}

static int scan_distribution(const Model *model, const Level *level, const int8_t *boxes,
                             const int8_t *classes, int count) {
    const int cells = level->rows * level->columns;
    for (int cell = 0; cell < cells; cell++) {
        int label = best_class(classes + cell, cells, model->class_count);
        int code = classes[label * cells + cell];
        if (code <= level->threshold) continue;
        float sides[4];
        for (int side = 0; side < 4; side++) {
            float sum = 0, moment = 0;
            for (int bin = 0; bin < BINS; bin++) {
                int raw = boxes[(side * BINS + bin) * cells + cell];
                float weight = expf(real(&model->tensors[level->boxes], raw));
                sum += weight, moment += weight * bin;
            }
            sides[side] = moment / sum * level->stride;
        }
        float x = (cell % level->columns + 0.5f) * level->stride;
        float y = (cell / level->columns + 0.5f) * level->stride;
        float score = real(&model->tensors[level->classes], code);
        Row row = {x - sides[0], y - sides[1], x + sides[2], y + sides[3], score, label};
        model->candidates[count] = (Candidate){row, count};
        count++;
    }
    return count;
}

static int better_first(const void *one, const void *other) {
    const Candidate *a = one, *b = other;
    if (a->row.score == b->row.score) return a->order - b->order;
    return a->row.score < b->row.score ? 1 : -1;
}

static inline float least(float a, float b) { return a < b ? a : b; }
static inline float most(float a, float b) { return a > b ? a : b; }
static inline float area(const Row *box) { return (box->x2 - box->x1) * (box->y2 - box->y1); }

static int overlap(const Row *a, const Row *b, float iou) {
    float across = most(least(a->x2, b->x2) - most(a->x1, b->x1), 0);
    float shared = across * most(least(a->y2, b->y2) - most(a->y1, b->y1), 0);
    return shared > iou * (area(a) + area(b) - shared);
}

int detect(const Model *model, const int8_t **outputs) {
    int count = 0, kept = 0;
    for (const Level *level = model->levels; level < model->levels + 3; level++) {
        const Tensor *tensors = model->tensors;
        int cells = level->rows * level->columns, at = level->boxes;
        const int8_t *boxes = as_nchw(&tensors[at], outputs[at], cells, model->block);
        if (level->anchor_count) {
            count = scan_anchored(model, level, boxes, count);
        } else {
            at = level->classes;
            const int8_t *classes = as_nchw(&tensors[at], outputs[at], cells, model->block);
            count = scan_distribution(model, level, boxes, classes, count);
        }
    }
    qsort(model->candidates, count, sizeof(Candidate), better_first);
    for (int index = 0; index < count && kept < MAX_DET; index++) {
        const Row *box = &model->candidates[index].row, *rival = model->kept;
        const Row *end = model->kept + kept;
        while (rival < end && !(rival->label == box->label && overlap(rival, box, model->iou)))
            rival++;
        if (rival == end) model->kept[kept++] = *box;
    }
    return kept;
}
