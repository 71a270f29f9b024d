// Scratch memory that starts on a cache line, so that no vector straddles two.
#pragma once

#include <memory>
#include <new>
#include <utility>

#include "base/view.hpp"

namespace slempose {

inline constexpr std::align_val_t kCacheLine{64};

struct AlignedDelete {
  void operator()(void* memory) const { ::operator delete(memory, kCacheLine); }
};

template <class T>
using AlignedArray = std::unique_ptr<T[], AlignedDelete>;

/// The values are not initialised.
template <class T>
AlignedArray<T> aligned_array(Index size) {
  static_assert(std::is_trivial_v<T>);
  return AlignedArray<T>(static_cast<T*>(::operator new(size * sizeof(T), kCacheLine)));
}

/// An aligned array that a thread keeps for its next call, since fresh pages fault on their first use.
template <class T>
class ReusedArray {
 public:
  explicit ReusedArray(Index size) : held_(std::exchange(kept(), {})) {
    if (held_.size < size) held_ = {aligned_array<T>(size), size};
  }
  ~ReusedArray() {
    if (held_.size * sizeof(T) <= kMostKeptBytes) kept() = std::move(held_);
  }

  T* get() const { return held_.values.get(); }

 private:
  static constexpr std::size_t kMostKeptBytes = 32 << 20;
  struct Buffer {
    AlignedArray<T> values;
    Index size = 0;
  };
  static Buffer& kept() {
    thread_local Buffer buffer;
    return buffer;
  }
  Buffer held_;
};

}  // namespace slempose
