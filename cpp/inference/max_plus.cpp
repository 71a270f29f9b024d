#include "inference/max_plus.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "inference/propagation.hpp"

namespace slempose {
namespace {

/// Below this many values, waking a thread costs more than it saves.
constexpr Index kValuesPerTask = 1 << 15;

template <class Task>
void for_each_slice(Index count, Index values_each, Task task) {
  const Index per_task = 1 + kValuesPerTask / values_each;
  parallel_for((count + per_task - 1) / per_task,
               [&](Index i) { task(i * per_task, std::min(count, (i + 1) * per_task)); });
}

}  // namespace

void MaxPlus::load(int part, float* out) const {
  const View3<const float> scores = scores_[part];
  if (scores.shape != shape_) std::fill_n(out, volume_size(), kForbidden);
  for (Index type = 0; type < shape_[0]; ++type) {
    for (Index row = 0; row < scores.shape[1]; ++row) {
      std::copy_n(&scores(type, row, 0), scores.shape[2], &view(out)(type, row, 0));
    }
  }
}

void MaxPlus::unload(const float* volume, View3<float> out) const {
  for (Index type = 0; type < shape_[0]; ++type) {
    for (Index row = 0; row < out.shape[1]; ++row) {
      std::copy_n(&view(volume)(type, row, 0), out.shape[2], &out(type, row, 0));
    }
  }
}

void MaxPlus::combine(const float* a, const float* b, float* out) const {
  const Index size = volume_size();
  dispatch([=](auto lanes) SLEMPOSE_INLINE {
    using V = Floats<lanes>;
    for (Index i = 0; i < size; i += lanes)
      store(out + i, slempose::load<V>(a + i) + slempose::load<V>(b + i));
  });
}

void MaxPlus::mix(const Edge& edge, bool upward, const float* in, float* out) const {
  struct Link {
    Index offset;
    float score;
  };
  const Index types = shape_[0], plane = shape_[1] * shape_[2];
  std::vector<std::vector<Link>> links(types);
  for (Index receiver = 0; receiver < types; ++receiver) {
    for (Index sender = 0; sender < types; ++sender) {
      const float score = type_score(edge, upward, receiver, sender);
      if (score > kForbidden) links[receiver].push_back({sender * plane, score});
    }
  }
  constexpr Index kChunk = kSearchBlock * kSearchBlock;
  for_each_slice(plane / kChunk, types * kChunk, [&](Index first, Index end) {
    dispatch([&](auto lanes) SLEMPOSE_INLINE {
      using V = Floats<lanes>;
      for (Index start = first * kChunk; start < end * kChunk; start += 8 * lanes) {
        for (Index receiver = 0; receiver < types; ++receiver) {
          V best[8];
          for (V& each : best) each = broadcast<V>(kForbidden);
          for (const Link& link : links[receiver]) {
#pragma GCC unroll 8
            for (int i = 0; i < 8; ++i) {
              best[i] =
                  maximum(best[i], slempose::load<V>(in + link.offset + start + i * lanes) + link.score);
            }
          }
#pragma GCC unroll 8
          for (int i = 0; i < 8; ++i) store(out + receiver * plane + start + i * lanes, best[i]);
        }
      }
    });
  });
}

void MaxPlus::spread(const Edge& edge, bool upward, const float* in, float* out) const {
  for_each_slice(shape_[0], shape_[1] * shape_[2], [&](Index first, Index end) {
    for (Index type = first; type < end; ++type) {
      const Spring x = edge.x[type], y = edge.y[type];
      block_search(view(in)[type], upward ? x : x.reversed(), upward ? y : y.reversed(), view(out)[type]);
    }
  });
}

}  // namespace slempose
