// The part of CUDA C++ that the kernels use, on one CPU thread.
//
// Each CUDA thread is a fiber that runs until it meets a barrier or a shuffle. The next
// one is drawn at random, so a missing barrier or a reliance on arrival order shows.
#pragma once
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>
#include <random>
#include <vector>

#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)

using std::isfinite;
using std::max;
using std::min;

struct alignas(16) float4 {
    float x, y, z, w;
};
static struct {
    unsigned x, y;
} threadIdx, blockIdx, gridDim;

namespace fibers {

constexpr int MOST = 1024, STACK = 64 << 10;

struct Meeting {
    std::vector<unsigned> waiting;
    unsigned long long offered[MOST], agreed[MOST];
};

static jmp_buf scheduler, resume[MOST];
static std::vector<unsigned> ready;
static std::map<std::pair<unsigned, unsigned>, Meeting> meetings;
static std::function<void()> kernel;
static std::minstd_rand dice;
static unsigned created, block_size, finished;

// _setjmp, unlike swapcontext, makes no system call.
static void yield() {
    if (!_setjmp(resume[threadIdx.x])) _longjmp(scheduler, 1);
}

static void live() {
    for (yield();; ++finished, yield()) kernel();
}

static void create() {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = new char[STACK];
    context.uc_stack.ss_size = STACK;
    makecontext(&context, live, 0);
    threadIdx.x = created++;
    if (!_setjmp(scheduler)) setcontext(&context);
}

// Returns false if threads were left waiting for each other.
static bool run_block(unsigned threads) {
    while (created < threads) create();
    block_size = threads, finished = 0;
    for (unsigned thread = 0; thread < threads; ++thread) ready.push_back(thread);
    while (!ready.empty()) {
        std::swap(ready[dice() % ready.size()], ready.back());
        threadIdx.x = ready.back();
        ready.pop_back();
        if (!_setjmp(scheduler)) _longjmp(resume[threadIdx.x], 1);
    }
    if (finished != threads) created = 0, meetings.clear();
    return finished == threads;
}

// Waits until `size` threads have offered a value, and returns all the values.
static const unsigned long long* meet(Meeting& meeting, unsigned size, unsigned seat,
                                      unsigned long long value) {
    meeting.offered[seat] = value;
    meeting.waiting.push_back(threadIdx.x);
    if (meeting.waiting.size() == size) {
        std::copy_n(meeting.offered, max(size, 32u), meeting.agreed);
        ready.insert(ready.end(), meeting.waiting.begin(), meeting.waiting.end());
        meeting.waiting.clear();
    }
    yield();
    return meeting.agreed;
}

static const unsigned long long* meet_block(unsigned long long value) {
    return meet(meetings[{~0u, 0}], block_size, threadIdx.x, value);
}

static const unsigned long long* meet_warp(unsigned mask, unsigned long long value) {
    Meeting& meeting = meetings[{threadIdx.x / 32, mask}];
    return meet(meeting, __builtin_popcount(mask), threadIdx.x % 32, value);
}

template <class T>
T from_lane(unsigned mask, T value, unsigned lane) {
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof value);
    memcpy(&value, meet_warp(mask, bits) + lane, sizeof value);
    return value;
}

}  // namespace fibers

inline void __syncthreads() { fibers::meet_block(0); }
inline int __syncthreads_count(bool vote) {
    const unsigned long long* votes = fibers::meet_block(vote);
    static int total;
    static unsigned readers;  // the first to wake counts for all
    if (readers++ % fibers::block_size == 0) {
        total = std::count(votes, votes + fibers::block_size, 1ull);
    }
    return total;
}
inline bool __any_sync(unsigned mask, bool vote) {
    const unsigned long long* votes = fibers::meet_warp(mask, vote);
    return std::count(votes, votes + 32, 1ull);
}
template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width) {
    return fibers::from_lane(mask, value, threadIdx.x % 32 / width * width + lane);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip) {
    return fibers::from_lane(mask, value, (threadIdx.x % 32) ^ flip);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
    const unsigned lane = threadIdx.x % 32;
    return fibers::from_lane(mask, value, lane < distance ? lane : lane - distance);
}
template <class T>
T atomicAdd(T* address, T step) {
    return (*address += step) - step;
}
template <class To, class From>
To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
inline void __threadfence() {}
inline void __threadfence_system() {}
inline unsigned __float_as_uint(float value) { return same_bits<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }
inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
