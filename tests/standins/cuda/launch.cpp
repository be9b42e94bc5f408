// Runs the real kernel source on the CPU, with its blocks in random order.
#include <numeric>

#include "cuda_on_cpu.h"
#include KERNEL_SOURCE

struct Arguments {
    Job job;
    Tensors tensors;
};

// Returns what went wrong, or null.
extern "C" const char* launch(int columns, int rows, int threads, const char* packed, int size) {
    if (size != sizeof(Arguments)) return "the arguments are not the kernel's size";
    const Arguments arguments = *reinterpret_cast<const Arguments*>(packed);
    fibers::kernel = [&] { postprocess(arguments.job, arguments.tensors); };
    gridDim = {unsigned(columns), unsigned(rows)};
    std::vector<unsigned> blocks(columns * rows);
    std::iota(blocks.begin(), blocks.end(), 0);
    std::shuffle(blocks.begin(), blocks.end(), fibers::dice);
    for (unsigned block : blocks) {
        blockIdx = {block % columns, block / columns};
        if (!fibers::run_block(threads)) return "threads wait at different barriers";
    }
    return nullptr;
}
