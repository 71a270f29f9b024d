#include "inference/max_plus.hpp"

#include <algorithm>
#include <cmath>

#include "base/aligned.hpp"
#include "base/lane_bits.hpp"
#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "inference/propagation.hpp"

namespace slempose {
namespace {

/// Below this many values, waking a thread costs more than it saves.
constexpr Index kValuesPerTask = 1 << 15;
constexpr Index kFloatsPerLine = 16;

Index per_task(Index values_each) { return 1 + kValuesPerTask / values_each; }

bool has_drifted(float best) { return best > kForbidden && std::abs(best) > kMostDrift; }

}  // namespace

float highest(View1<const float> values) {
  return dispatch([&](auto lanes) SLEMPOSE_INLINE {
    using V = Floats<lanes>;
    const Index whole = values.size() / (2 * lanes) * (2 * lanes);
    V all = broadcast<V>(kForbidden);
    for (Index i = 0; i < whole; i += 2 * lanes)
      all = maximum(all, maximum(load<V>(&values[i]), load<V>(&values[i + lanes])));
    float best = horizontal_max(all);
    for (Index i = whole; i < values.size(); ++i) best = maximum(best, values[i]);
    return best;
  });
}

const float* MaxPlus::load(int part, float* scratch) const {
  const View3<const float> scores = scores_[part];
  if (!is_padded()) return scores.data;
  std::fill_n(scratch, volume_size(), kForbidden);
  for (Index type = 0; type < shape_[0]; ++type) {
    for (Index row = 0; row < scores.shape[1]; ++row) {
      std::copy_n(&scores(type, row, 0), scores.shape[2], &view(scratch)(type, row, 0));
    }
  }
  return scratch;
}

void MaxPlus::unload(const float* volume, View3<float> out) const {
  if (volume == out.data) return;
  for (Index type = 0; type < shape_[0]; ++type) {
    for (Index row = 0; row < out.shape[1]; ++row) {
      std::copy_n(&view(volume)(type, row, 0), out.shape[2], &out(type, row, 0));
    }
  }
}

bool MaxPlus::combine(const float* a, const float* b, float* out) const {
  const Index size = volume_size();
  return has_drifted(dispatch<kWideLanes>([=](auto lanes) SLEMPOSE_INLINE {
    using V = Floats<lanes>;
    V best = broadcast<V>(kForbidden);
    for (Index i = 0; i < size; i += 2 * lanes) {
      const V first = slempose::load<V>(a + i) + slempose::load<V>(b + i);
      const V second = slempose::load<V>(a + i + lanes) + slempose::load<V>(b + i + lanes);
      store(out + i, first), store(out + i + lanes, second);
      best = maximum(best, maximum(first, second));
    }
    return horizontal_max(best);
  }));
}

void MaxPlus::mix(const Edge& edge, bool upward, const float* in, float* out) const {
  constexpr int kChunk = kSearchBlock * kSearchBlock;
  const Index types = shape_[0], plane = shape_[1] * shape_[2];
  // A sender that trails the best one by more than its `reach` cannot win for any receiver.
  std::vector<float> table(types * types), reach(types);
  for (Index receiver = 0; receiver < types; ++receiver) {
    float* row = &table[receiver * types];
    for (Index sender = 0; sender < types; ++sender) row[sender] = type_score(edge, upward, receiver, sender);
    const float least = *std::min_element(row, row + types);
    for (Index sender = 0; sender < types; ++sender) {
      if (row[sender] > least) reach[sender] = std::max(reach[sender], row[sender] - least);
    }
  }

  parallel_ranges(plane / kChunk, per_task(types * kChunk), [&](Index first, Index end) {
    // Planes may lie a multiple of the cache's stride apart, so a chunk of each is gathered first.
    const auto chunks = aligned_array<float>(types * kChunk);
    std::vector<Index> contenders(types);
    dispatch<kWideLanes>([&](auto lanes) SLEMPOSE_INLINE {
      using V = Floats<lanes>;
      constexpr int kVectors = std::min(8, kChunk / lanes);
      const auto chunk = [&](Index sender, int i)
                             SLEMPOSE_INLINE { return &chunks[sender * kChunk + i * lanes]; };
      for (Index start = first * kChunk; start < end * kChunk; start += kVectors * lanes) {
        V best[kVectors];
        for (V& each : best) each = broadcast<V>(kForbidden);
        for (Index sender = 0; sender < types; ++sender) {
#pragma GCC unroll 8
          for (int i = 0; i < kVectors; ++i) {
            const V scores = slempose::load<V>(in + sender * plane + start + i * lanes);
            store(chunk(sender, i), scores);
            best[i] = maximum(best[i], scores);
          }
        }
        Index count = 0;
        for (Index sender = 0; sender < types; ++sender) {
          int trailing = -1;
#pragma GCC unroll 8
          for (int i = 0; i < kVectors; ++i)
            trailing &= greater_bits(best[i], slempose::load<V>(chunk(sender, i)) + reach[sender]);
          contenders[count] = sender;
          count += trailing != (1 << lanes) - 1;
        }

        // The planes are too many for the CPU to foresee, so the next chunk is fetched meanwhile.
        const Index next = std::min(start + kVectors * lanes, plane - kVectors * lanes);
        for (Index receiver = 0; receiver < types; ++receiver) {
          for (Index i = 0; i < kVectors * lanes; i += kFloatsPerLine) {
            __builtin_prefetch(in + receiver * plane + next + i);
            __builtin_prefetch(out + receiver * plane + next + i);
          }
          for (V& each : best) each = broadcast<V>(kForbidden);
          for (Index k = 0; k < count; ++k) {
            const Index sender = contenders[k];
            const float score = table[receiver * types + sender];
#pragma GCC unroll 8
            for (int i = 0; i < kVectors; ++i)
              best[i] = maximum(best[i], slempose::load<V>(chunk(sender, i)) + score);
          }
#pragma GCC unroll 8
          for (int i = 0; i < kVectors; ++i) store(out + receiver * plane + start + i * lanes, best[i]);
        }
      }
    });
  });
}

void MaxPlus::spread(const Edge& edge, bool upward, const float* in, float* out) const {
  parallel_ranges(shape_[0], per_task(shape_[1] * shape_[2]), [&](Index first, Index end) {
    for (Index type = first; type < end; ++type) {
      const Spring x = edge.x[type], y = edge.y[type];
      block_search(view(in)[type], upward ? x : x.reversed(), upward ? y : y.reversed(), view(out)[type]);
    }
  });
}

void MaxPlus::cross(const Edge& edge, bool upward, const float* in, float* out) const {
  const Index plane = shape_[1] * shape_[2];
  parallel_ranges(shape_[0], per_task(shape_[0] * plane), [&](Index first, Index end) {
    const auto spread = aligned_array<float>(plane);
    for (Index receiver = first; receiver < end; ++receiver) {
      float* best = out + receiver * plane;
      std::fill_n(best, plane, kForbidden);
      for_each_link(edge, upward, receiver, [&](Index sender, const Link& link) {
        poll_interrupt();
        block_search(view(in)[sender], link.x, link.y, {spread.get(), {shape_[1], shape_[2]}});
        dispatch([=, scores = spread.get(), bonus = link.score](auto lanes) SLEMPOSE_INLINE {
          using V = Floats<lanes>;
          for (Index i = 0; i < plane; i += lanes)
            store(best + i, maximum(slempose::load<V>(best + i), slempose::load<V>(scores + i) + bonus));
        });
      });
    }
  });
}

float MaxPlus::drift(const float* volume) const {
  float best = kForbidden;
  for (Index type = 0; type < shape_[0]; ++type) {
    // Messages mean nothing in the padding.
    for (Index row = 0; row < scores_.shape[2]; ++row)
      best = std::max(best, highest({&view(volume)(type, row, 0), {scores_.shape[3]}}));
  }
  return best > kForbidden ? best : 0;
}

void MaxPlus::shift(float* volume, float drift) const {
  if (drift != 0) std::for_each(volume, volume + volume_size(), [=](float& value) { value -= drift; });
}

}  // namespace slempose
