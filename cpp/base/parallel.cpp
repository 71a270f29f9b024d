#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#if !defined(_WIN32)
#include <pthread.h>
#endif

namespace slempose {
namespace {

std::atomic<int> thread_count{1};
std::atomic<void (*)()> interrupt_check{nullptr};
thread_local bool runs_serially = false;
constexpr std::chrono::milliseconds kPollInterval{50};

class Job;
thread_local const Job* served_job = nullptr;  ///< Set on the pool's workers only.

/// One parallel_for call: threads claim task numbers until none is left.
class Job {
 public:
  Job(Index count, const std::function<void(Index)>& task) : count_(count), task_(task) {}

  void work() {
    attempt([this] {
      for (Index i = next_++; i < count_; i = next_++) {
        poll_interrupt();
        task_(i);
      }
    });
  }

  /// Runs `step`. If it throws, the job has failed.
  template <class Step>
  void attempt(Step step) {
    try {
      step();
    } catch (...) {
      next_ = count_;
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  bool failed() const { return failed_; }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  const Index count_;
  const std::function<void(Index)>& task_;
  std::atomic<Index> next_{0};
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
};

class Pool {
 public:
  /// Works on `job` together with `helpers` threads. Returns false at once if the pool is in use.
  bool try_run(Job& job, int helpers) {
    std::unique_lock lock(mutex_);
    if (job_ != nullptr) return false;
    for (; workers_ < helpers; ++workers_) std::thread([this] { serve(); }).detach();
    job_ = &job;
    vacancies_ = helpers;
    lock.unlock();
    has_vacancy_.notify_all();

    job.work();

    lock.lock();
    vacancies_ = 0;
    while (!all_idle_.wait_for(lock, kPollInterval, [this] { return busy_ == 0; })) {
      lock.unlock();
      job.attempt(poll_interrupt);
      lock.lock();
    }
    job_ = nullptr;
    return true;
  }

 private:
  void serve() {
    runs_serially = true;
    std::unique_lock lock(mutex_);
    for (;;) {
      has_vacancy_.wait(lock, [this] { return vacancies_ > 0; });
      --vacancies_;
      ++busy_;
      Job* job = job_;
      served_job = job;
      lock.unlock();
      job->work();
      lock.lock();
      if (--busy_ == 0) all_idle_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_vacancy_, all_idle_;
  Job* job_ = nullptr;
  int workers_ = 0, vacancies_ = 0, busy_ = 0;
};

// Pools are never destroyed. A forked child has none of the workers and may have inherited a locked
// mutex, so it abandons its parent's pool and starts with an empty one.
Pool* pool = [] {
#if !defined(_WIN32)
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
  return new Pool;
}();

}  // namespace

void parallel_for(Index count, const std::function<void(Index)>& task) {
  Job job(count, task);
  const int helpers = runs_serially ? 0 : static_cast<int>(std::clamp<Index>(count, 1, num_threads())) - 1;
  if (helpers == 0 || !pool->try_run(job, helpers)) job.work();
  job.rethrow();
}

void parallel_ranges(Index count, Index per_task, const std::function<void(Index, Index)>& task) {
  parallel_for((count + per_task - 1) / per_task,
               [&](Index i) { task(i * per_task, std::min(count, (i + 1) * per_task)); });
}

int num_threads() { return thread_count; }

void set_num_threads(int count) {
  require(count >= 1 && count <= 1024, "the number of threads must be from 1 to 1024");
  thread_count = count;
}

void set_thread_serial(bool serial) { runs_serially = serial; }

void poll_interrupt() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point next_check{};
  const auto check = interrupt_check.load(std::memory_order_relaxed);
  // Only the caller's thread can see a signal. The first error is the one that the job reports.
  if (served_job != nullptr && served_job->failed()) throw std::runtime_error("the job has stopped");
  if (served_job != nullptr || check == nullptr) return;
  const auto now = Clock::now();
  if (now < next_check) return;
  next_check = now + kPollInterval;
  check();
}

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

}  // namespace slempose
