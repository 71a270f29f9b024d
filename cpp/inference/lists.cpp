#include "inference/lists.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

/// message[p] = max over c of pairs(p, c) + below[c].
void pass_up(View2<const float> pairs, const float* below, float* message, std::int32_t* best_child) {
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    using V = Floats<lanes>;
    using I = Ints<lanes>;
    // Two independent chains, since each step waits for the last one's comparison.
    constexpr int kChains = 2, kStride = kChains * lanes;
    const Index children = pairs.shape[1], whole = children / kStride * kStride;
    for (Index parent = 0; parent < pairs.shape[0]; ++parent) {
      const float* row = pairs[parent].data;
      V best[kChains] = {broadcast<V>(kForbidden), broadcast<V>(kForbidden)};
      I start[kChains] = {}, here = {};
      for (Index child = 0; child < whole; child += kStride, here += kStride) {
        for (int chain = 0; chain < kChains; ++chain) {
          const V score = load<V>(row + child + chain * lanes) + load<V>(below + child + chain * lanes);
          start[chain] = score > best[chain] ? here : start[chain];
          best[chain] = maximum(score, best[chain]);
        }
      }
      float top = horizontal_max(maximum(best[0], best[1]));
      std::int32_t winner = std::numeric_limits<std::int32_t>::max();
      for (int chain = 0; chain < kChains; ++chain) {
        for (int lane = 0; lane < lanes; ++lane) {
          const std::int32_t child = start[chain][lane] + chain * lanes + lane;
          winner = std::min(winner, best[chain][lane] == top ? child : winner);
        }
      }
      for (Index child = whole; child < children; ++child) {
        const float score = row[child] + below[child];
        winner = score > top ? static_cast<std::int32_t>(child) : winner;
        top = maximum(score, top);
      }
      message[parent] = top;
      best_child[parent] = top > kForbidden ? winner : 0;
    }
  });
}

/// message[c] = max over p of pairs(p, c) + outside[p]. `message` starts as kForbidden.
void pass_down(View2<const float> pairs, const float* outside, float* message, std::int32_t* best_parent) {
  dispatch([&](auto) SLEMPOSE_INLINE {
    float* __restrict best = message;
    std::int32_t* __restrict winner = best_parent;
    const Index children = pairs.shape[1];
    for (std::int32_t parent = 0; parent < pairs.shape[0]; ++parent) {
      const float* __restrict row = pairs[parent].data;
      const float rest = outside[parent];
      for (Index child = 0; child < children; ++child) {
        const float score = row[child] + rest, before = best[child];
        const std::int32_t wins = -static_cast<std::int32_t>(score > before);
        winner[child] ^= (winner[child] ^ parent) & wins;
        best[child] = maximum(score, before);
      }
    }
  });
}

void add(std::vector<float>& sum, const float* term) {
  std::transform(sum.begin(), sum.end(), term, sum.begin(), std::plus<>());
}

void subtract(std::vector<float>& values, float amount) {
  for (float& value : values) value -= amount;
}

/// Calls serve(child, total) for each child, where `total` is `outside` plus its siblings' messages.
/// Subtracting its own from the sum of all would meet -inf minus -inf, so each half gets the other's.
template <class Serve>
void serve_children(const int* first, const int* end, std::vector<float> outside,
                    const std::vector<std::vector<float>>& messages, const Serve& serve) {
  if (end - first == 1) return serve(*first, outside);
  const int* middle = first + (end - first) / 2;
  std::vector<float> for_first_half = outside;
  std::for_each(middle, end, [&](int child) { add(for_first_half, messages[child].data()); });
  serve_children(first, middle, std::move(for_first_half), messages, serve);
  std::for_each(first, middle, [&](int child) { add(outside, messages[child].data()); });
  serve_children(middle, end, std::move(outside), messages, serve);
}

void check(const Tree& tree, const ListScores& scores) {
  const std::size_t parts = tree.size();
  require(scores.states.size() == parts && scores.pairs.size() == parts, "every part needs its scores");
  for (int part : tree.order()) {
    const Index count = scores.states[part].size();
    require(count > 0 && count <= (1 << 30), "every part needs from 1 to 2^30 states");
    if (part == tree.root()) continue;
    const std::array<Index, 2> shape{scores.states[tree.parent(part)].size(), count};
    require(scores.pairs[part].shape == shape,
            "pair scores must be shaped (parent's states, child's states)");
  }
}

}  // namespace

ListDecoding decode_lists(const Tree& tree, const ListScores& scores, bool with_max_marginals, bool centred) {
  check(tree, scores);
  const int root = tree.root();
  ListDecoding result;
  std::vector<std::vector<float>> below(tree.size()), upward(tree.size());
  std::vector<float> drifts(tree.size());
  result.best_child.resize(tree.size());
  for (auto at = tree.order().rbegin(); at != tree.order().rend(); ++at) {
    const int part = *at;
    poll_interrupt();
    below[part].assign(scores.states[part].begin(), scores.states[part].end());
    for (int child : tree.children(part)) add(below[part], upward[child].data());
    if (part == root) break;
    upward[part].resize(scores.pairs[part].shape[0]);
    result.best_child[part].resize(upward[part].size());
    pass_up(scores.pairs[part], below[part].data(), upward[part].data(), result.best_child[part].data());
    if (!centred) continue;
    const float best = *std::max_element(upward[part].begin(), upward[part].end());
    if (best > kForbidden) result.offset += drifts[part] = best;
    subtract(upward[part], drifts[part]);
  }

  const auto best = std::max_element(below[root].begin(), below[root].end());
  result.score = *best;
  result.states.assign(tree.size(), static_cast<std::int32_t>(best - below[root].begin()));
  for (int part : tree.order()) {
    if (part != root) result.states[part] = result.best_child[part][result.states[tree.parent(part)]];
  }
  if (!with_max_marginals) return result;

  std::vector<std::vector<float>> downward(tree.size());
  downward[root].assign(below[root].size(), 0.0f);
  result.best_parent.resize(tree.size());
  const auto serve = [&](int child, const std::vector<float>& outside) {
    poll_interrupt();
    downward[child].assign(below[child].size(), kForbidden);
    result.best_parent[child].resize(below[child].size());
    pass_down(scores.pairs[child], outside.data(), downward[child].data(), result.best_parent[child].data());
    subtract(downward[child], drifts[child]);
  };
  for (int part : tree.order()) {
    if (const std::vector<int>& children = tree.children(part); !children.empty()) {
      std::vector<float> outside = downward[part];
      add(outside, scores.states[part].data);
      serve_children(children.data(), children.data() + children.size(), std::move(outside), upward, serve);
    }
    add(below[part], downward[part].data());
  }
  result.max_marginals = std::move(below);
  return result;
}

}  // namespace slempose
