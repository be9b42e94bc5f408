// Reads a field of a tensor, whatever its type and memory order.
#pragma once

#include <cuda_fp16.h>

enum ElementType { INT8, UINT8, FLOAT16, FLOAT32, INT32, INT64 };
enum Activation { AS_IT_IS, CLAMP, SIGMOID };

// One anchor's share of a field. In elements, a value lies at
//   offsets[first_offset + channel] + image * image_step + row * row_step + column * column_step
struct Field {
    int count;  // of channels; 0 if the layout has no such field
    int tensor;
    int element_type;
    int first_offset;
    int image_step, row_step, column_step;
    int table_zero;  // 8-bit tensors: the index of code 0 in Lookups::tables
    int activation;  // all other tensors
};

struct Lookups {
    const int* offsets;
    const float* tables;
};

// NaN comes back as infinity, so that one test finds all that is not finite.
__device__ inline float as_float(float value) { return isfinite(value) ? value : INFINITY; }
__device__ inline float as_float(__half value) { return as_float(__half2float(value)); }
template <class Integer>
__device__ inline float as_float(Integer value) {
    return float(value);
}

// One cell's values of one field.
struct Cell {
    const Field& field;
    const Lookups& lookups;
    const void* data;
    long long start;

    __device__ Cell(const Field& field, const Lookups& lookups, const void* data, int image,
                    int row, int column)
        : field(field),
          lookups(lookups),
          data(data),
          start((long long)image * field.image_step + row * field.row_step +
                column * field.column_step) {}

    // Calls `read` with the cell's typed address. A loop inside it then has no branch on
    // the type, and its loads are all in flight at once.
    template <class Read>
    __device__ auto typed(Read read) const {
        switch (field.element_type) {
            case INT8: return read(static_cast<const signed char*>(data) + start);
            case UINT8: return read(static_cast<const unsigned char*>(data) + start);
            case FLOAT16: return read(static_cast<const __half*>(data) + start);
            case FLOAT32: return read(static_cast<const float*>(data) + start);
            case INT32: return read(static_cast<const int*>(data) + start);
            default: return read(static_cast<const long long*>(data) + start);
        }
    }

    __device__ int offset(int channel) const { return lookups.offsets[field.first_offset + channel]; }

    // Returns the code or the number as it is stored.
    __device__ float raw_at(int offset) const {
        return typed([=](auto* values) { return as_float(values[offset]); });
    }
    __device__ float raw(int channel) const { return raw_at(offset(channel)); }

    __device__ float activated(float raw) const {
        if (field.element_type <= UINT8) return lookups.tables[field.table_zero + int(raw)];
        if (field.activation == AS_IT_IS || raw == INFINITY) return raw;
        // Doubles round to the same float32 as in the NumPy backend.
        if (field.activation == SIGMOID) return float(1.0 / (1.0 + exp(-double(raw))));
        return fminf(fmaxf(raw, 0.0f), 1.0f);
    }
    __device__ float value(int channel) const { return activated(raw(channel)); }
};
