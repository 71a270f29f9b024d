// Non-owning views of contiguous row-major arrays, and the core's one way to refuse input.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <type_traits>

namespace slempose {

using Index = std::ptrdiff_t;

/// The log score of a state that may not be chosen.
inline constexpr float kForbidden = -std::numeric_limits<float>::infinity();

/// Throws std::invalid_argument, which Python sees as ValueError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class T, int N>
struct View {
  T* data = nullptr;
  std::array<Index, N> shape{};

  Index size() const {
    Index count = 1;
    for (Index extent : shape) count *= extent;
    return count;
  }
  T* begin() const { return data; }
  T* end() const { return data + size(); }

  /// An element of a vector, or a slice along the first axis of anything larger.
  decltype(auto) operator[](Index i) const {
    if constexpr (N == 1) {
      return data[i];
    } else {
      View<T, N - 1> slice;
      for (int axis = 1; axis < N; ++axis) slice.shape[axis - 1] = shape[axis];
      slice.data = data + i * slice.size();
      return slice;
    }
  }

  template <class... Indices>
  T& operator()(Indices... indices) const {
    static_assert(sizeof...(Indices) == N);
    Index offset = 0;
    int axis = 0;
    ((offset = offset * shape[axis++] + static_cast<Index>(indices)), ...);
    return data[offset];
  }

  template <class U, class = std::enable_if_t<std::is_same_v<U, const T> && !std::is_const_v<T>>>
  operator View<U, N>() const {
    return {data, shape};
  }
};

template <class T>
using View1 = View<T, 1>;
template <class T>
using View2 = View<T, 2>;
template <class T>
using View3 = View<T, 3>;
template <class T>
using View4 = View<T, 4>;

}  // namespace slempose
