// The algebra of max-product on log scores, for Propagation.
#pragma once

#include "inference/block_search.hpp"
#include "inference/dense.hpp"

namespace slempose {

/// kForbidden if there are none.
float highest(View1<const float> values);

/// Volumes are padded to whole search blocks. Beliefs are -inf in the padding, since `load` is.
class MaxPlus {
 public:
  using Value = float;

  explicit MaxPlus(View4<const float> scores)
      : scores_(scores),
        shape_{scores.shape[1], padded_to_blocks(scores.shape[2]), padded_to_blocks(scores.shape[3])} {}

  Index volume_size() const { return shape_[0] * shape_[1] * shape_[2]; }
  template <class T>
  View3<T> view(T* volume) const {
    return {volume, shape_};
  }
  bool is_padded() const { return volume_size() != scores_[0].size(); }

  const float* load(int part, float* scratch) const;
  /// Copies a volume out without its padding, unless it is there already.
  void unload(const float* volume, View3<float> out) const;
  bool combine(const float* a, const float* b, float* out) const;
  void mix(const Edge& edge, bool upward, const float* in, float* out) const;
  void spread(const Edge& edge, bool upward, const float* in, float* out) const;
  void cross(const Edge& edge, bool upward, const float* in, float* out) const;
  float drift(const float* volume) const;
  void shift(float* volume, float drift) const;

 private:
  View4<const float> scores_;
  std::array<Index, 3> shape_;
};

}  // namespace slempose
