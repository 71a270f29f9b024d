// A thread pool that survives fork, and interruption of long calls.
#pragma once

#include <functional>

#include "base/view.hpp"

namespace slempose {

/// Calls task(0) ... task(count - 1), each once, on up to num_threads() threads, and waits for them.
/// The first exception stops further tasks and is rethrown. Polls for Ctrl-C between tasks.
/// A nested call, or one made while another thread uses the pool, runs serially.
/// Split work by the problem's size, never by the thread count, so that results do not depend on it.
void parallel_for(Index count, const std::function<void(Index)>& task);

/// As parallel_for, with task(first, end) for each run of up to `per_task` of the numbers below `count`.
void parallel_ranges(Index count, Index per_task, const std::function<void(Index, Index)>& task);

int num_threads();
void set_num_threads(int count);

/// Makes parallel_for serial on the calling thread, for callers that are parallel at a coarser level.
void set_thread_serial(bool serial);

/// Throws if the user has asked to stop. Cheap enough to call every few microseconds.
void poll_interrupt();

/// Sets the function that poll_interrupt calls, at most every 50 ms. It throws to interrupt.
void set_interrupt_check(void (*check)());

}  // namespace slempose
