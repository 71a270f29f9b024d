#include "learning/boosting.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "learning/trees.hpp"

namespace slempose {
namespace {

constexpr int kBins = 256;
constexpr int kFeaturesAtOnce = 4;
constexpr int kMaxLeaves = 1 << kMaxTreeDepth;
// Weights sum to 1. This keeps the rounding left by subtracted histograms from winning a split.
constexpr double kTinyWeight = 1e-9;

/// The rows in a given order, stored feature by feature, as histograms read them.
class Columns {
 public:
  Columns(View2<const std::uint8_t> given, const std::vector<std::int32_t>& order)
      : rows(given.shape[0]), features(given.shape[1]), bytes_(given.size()) {
    constexpr Index kCacheLineBytes = 64, kRowsAtOnce = 256;
    parallel_ranges(features, kCacheLineBytes, [&](Index first, Index end) {
      for (Index top = 0; top < rows; top += kRowsAtOnce) {
        const Index bottom = std::min(rows, top + kRowsAtOnce);
        for (Index feature = first; feature < end; ++feature) {
          std::uint8_t* column = &bytes_[feature * rows];
          for (Index i = top; i < bottom; ++i) column[i] = given(order[i], feature);
        }
      }
    });
  }

  const std::uint8_t* column(Index feature) const { return bytes_.data() + feature * rows; }

  const Index rows, features;

 private:
  std::vector<std::uint8_t> bytes_;
};

/// Rows of one class in one node: a range of Booster::active_.
struct Range {
  Index begin = 0, end = 0;
  Index size() const { return end - begin; }
};

struct Node {
  Range classes[2];
  Index size() const { return classes[0].size() + classes[1].size(); }
};

struct Split {
  double quality = 0;
  Index feature = 0;
  int bin = kBins - 1;  ///< No bin exceeds this one, so the default sends every row left.
};

/// The weight in each bin, shaped (drawn features, class, kBins).
using Histograms = std::vector<double>;

/// Rows are ordered with the negatives first, so a histogram entry is one number and needs no label.
class Booster {
 public:
  Booster(Columns columns, Index negatives, std::vector<float> weights, int depth,
          const BoostingOptions& options)
      : columns_(std::move(columns)),
        class_begin_{0, negatives, columns_.rows},
        depth_(depth),
        options_(options),
        random_(options.seed),
        weights_(std::move(weights)),
        active_(columns_.rows + 1),
        spare_(columns_.rows + 1),
        leaf_of_(columns_.rows),
        shuffled_(columns_.features),
        drawn_(
            std::max<Index>(1, std::lround(options.feature_share * static_cast<double>(columns_.features)))),
        splits_((1 << depth) - 1),
        histograms_(depth, Histograms(drawn_ * 2 * kBins)) {
    std::iota(shuffled_.begin(), shuffled_.end(), 0);
  }

  void add_tree(View1<std::int32_t> features, View1<float> thresholds, View1<float> leaves) {
    draw_features();
    const Node root = heaviest_rows();
    std::fill(splits_.begin(), splits_.end(), Split{});
    accumulate(root, histograms_[0]);
    grow(root, 0, 0, 0);
    for (std::size_t node = 0; node < splits_.size(); ++node) {
      features[node] = static_cast<std::int32_t>(splits_[node].feature);
      thresholds[node] = static_cast<float>(splits_[node].bin) + 0.5f;
    }
    route_rows();
    fit_leaves(leaves);
  }

 private:
  void draw_features() {
    if (drawn_ == columns_.features) return;
    // By hand, since the standard distributions differ between libraries.
    for (Index i = 0; i < drawn_; ++i)
      std::swap(shuffled_[i], shuffled_[i + random_() % (columns_.features - i)]);
  }

  /// The lightest weight that trimming keeps, to within a sixteenth of an octave.
  float lightest_kept() const {
    if (options_.kept_weight >= 1) return 0;
    constexpr int kShift = 19;
    std::vector<double> mass(1 << (31 - kShift));
    for (const float& weight : weights_) mass[load<std::uint32_t>(&weight) >> kShift] += weight;
    std::uint32_t bucket = static_cast<std::uint32_t>(mass.size());
    for (double kept = 0; kept < options_.kept_weight && bucket > 0;) kept += mass[--bucket];
    bucket <<= kShift;
    return load<float>(&bucket);
  }

  Node heaviest_rows() {
    const float lightest = lightest_kept();
    Node root;
    Index count = 0;
    for (int label = 0; label < 2; ++label) {
      root.classes[label].begin = count;
      for (Index row = class_begin_[label]; row < class_begin_[label + 1]; ++row) {
        active_[count] = {static_cast<std::int32_t>(row), weights_[row]};
        count += weights_[row] >= lightest;
      }
      root.classes[label].end = count;
    }
    return root;
  }

  template <int Count>
  void accumulate_features(const Node& node, Index first, Histograms& histograms) const {
    const std::uint8_t* columns[Count];
    for (int i = 0; i < Count; ++i) columns[i] = columns_.column(shuffled_[first + i]);
    std::fill_n(&histograms[first * 2 * kBins], Count * 2 * kBins, 0.0);
    for (int label = 0; label < 2; ++label) {
      double* bins = &histograms[(first * 2 + label) * kBins];
      for (Index at = node.classes[label].begin; at < node.classes[label].end; ++at) {
        const auto [row, weight] = active_[at];
        for (int i = 0; i < Count; ++i) bins[i * 2 * kBins + columns[i][row]] += weight;
      }
    }
  }

  void accumulate(const Node& node, Histograms& histograms) const {
    parallel_ranges(drawn_, kFeaturesAtOnce, [&](Index first, Index end) {
      if (end - first == kFeaturesAtOnce)
        return accumulate_features<kFeaturesAtOnce>(node, first, histograms);
      for (; first < end; ++first) accumulate_features<1>(node, first, histograms);
    });
  }

  /// Least squares, except that discrete boosting's last split minimises the weighted error itself.
  Split best_split(const Histograms& histograms, bool by_error) const {
    Split best;
    for (Index i = 0; i < drawn_; ++i) {
      const double *negative = &histograms[i * 2 * kBins], *positive = negative + kBins;
      double weight[kBins], balance[kBins], quality[kBins], total = 0, net = 0;
      for (int bin = 0; bin < kBins; ++bin) {
        weight[bin] = total += positive[bin] + negative[bin];
        balance[bin] = net += positive[bin] - negative[bin];
      }
      for (int bin = 0; bin < kBins; ++bin) {
        const double left = balance[bin], right = net - left;
        quality[bin] = by_error ? std::abs(left) + std::abs(right)
                                : left * left / (weight[bin] + kTinyWeight) +
                                      right * right / (total - weight[bin] + kTinyWeight);
      }
      for (int bin = 0; bin < kBins - 1; ++bin) {
        if (quality[bin] > best.quality) best = {quality[bin], shuffled_[i], bin};
      }
    }
    return best;
  }

  /// Reorders the node's rows, keeping each side in order so that columns are read forwards.
  std::pair<Node, Node> partition(const Node& node, const Split& split) {
    const std::uint8_t* column = columns_.column(split.feature);
    Node left, right;
    for (int label = 0; label < 2; ++label) {
      const auto [begin, end] = node.classes[label];
      Index kept = begin, moved = 0;
      for (Index at = begin; at < end; ++at) {
        const WeightedRow entry = active_[at];
        const bool goes_right = column[entry.row] > split.bin;
        active_[kept] = spare_[moved] = entry;
        kept += !goes_right;
        moved += goes_right;
      }
      std::copy_n(spare_.begin(), moved, active_.begin() + kept);
      left.classes[label] = {begin, kept};
      right.classes[label] = {kept, end};
    }
    return {left, right};
  }

  /// Splits the node whose histograms are in `slot`. Only the smaller child's are counted anew.
  void grow(const Node& node, int index, int level, int slot) {
    if (node.size() < options_.fewest_to_split || node.classes[0].size() == 0 || node.classes[1].size() == 0)
      return;
    const bool is_last = level + 1 == depth_;
    splits_[index] = best_split(histograms_[slot], is_last && options_.discrete);
    if (is_last) return;
    const auto [left, right] = partition(node, splits_[index]);
    const bool left_is_smaller = left.size() <= right.size();
    Histograms &larger = histograms_[slot], &smaller = histograms_[slot + 1];
    accumulate(left_is_smaller ? left : right, smaller);
    std::transform(larger.begin(), larger.end(), smaller.begin(), larger.begin(), std::minus<>());
    grow(left_is_smaller ? left : right, 2 * index + (left_is_smaller ? 1 : 2), level + 1, slot + 1);
    grow(left_is_smaller ? right : left, 2 * index + (left_is_smaller ? 2 : 1), level + 1, slot);
  }

  /// Finds every row's leaf, trimmed rows included. Children follow their parents, so one sweep does.
  void route_rows() {
    std::fill(leaf_of_.begin(), leaf_of_.end(), 0);
    dispatch([&](auto) SLEMPOSE_INLINE {
      std::uint8_t* __restrict at = leaf_of_.data();
      const Index rows = columns_.rows;
      for (std::uint8_t node = 0; node < splits_.size(); ++node) {
        const std::uint8_t* __restrict column = columns_.column(splits_[node].feature);
        const std::uint8_t bin = static_cast<std::uint8_t>(splits_[node].bin), left = 2 * node + 1;
        for (Index row = 0; row < rows; ++row) {
          const std::uint8_t child = left + (column[row] > bin);
          at[row] = at[row] == node ? child : at[row];
        }
      }
    });
  }

  /// Sets the leaves from all rows, and reweights them to a sum of 1.
  void fit_leaves(View1<float> leaves) {
    // Four sums per leaf, since consecutive rows often share a leaf and would wait for each other.
    double partial[2][2 * kMaxLeaves][4] = {}, mass[2][kMaxLeaves];
    const Index first_leaf = leaves.size() - 1;
    for (int label = 0; label < 2; ++label) {
      for (Index row = class_begin_[label]; row < class_begin_[label + 1]; ++row) {
        partial[label][leaf_of_[row]][row & 3] += weights_[row];
      }
      for (Index leaf = 0; leaf < leaves.size(); ++leaf) {
        mass[label][leaf] =
            std::accumulate(partial[label][first_leaf + leaf], partial[label][first_leaf + leaf] + 4, 0.0);
      }
    }
    double error = kTinyWeight, total = 0;
    for (Index leaf = 0; leaf < leaves.size(); ++leaf) error += std::min(mass[0][leaf], mass[1][leaf]);
    const double vote = std::log(std::max(1.0, (1 - error) / error)) / 2;
    for (Index leaf = 0; leaf < leaves.size(); ++leaf) {
      const double negative = mass[0][leaf], positive = mass[1][leaf];
      const double value = options_.discrete ? (positive > negative ? vote : -vote)
                                             : (positive - negative) / (positive + negative + kTinyWeight);
      leaves[leaf] = static_cast<float>(options_.learning_rate * value);
      total += negative * std::exp(leaves[leaf]) + positive * std::exp(-leaves[leaf]);
    }
    for (int label = 0; label < 2; ++label) {
      float factors[2 * kMaxLeaves];
      for (Index leaf = 0; leaf < leaves.size(); ++leaf) {
        factors[first_leaf + leaf] =
            static_cast<float>(std::exp(label ? -leaves[leaf] : leaves[leaf]) / total);
      }
      // The floor keeps weights clear of the slow denormal range.
      for (Index row = class_begin_[label]; row < class_begin_[label + 1]; ++row) {
        weights_[row] = std::max(weights_[row] * factors[leaf_of_[row]], 1e-30f);
      }
    }
  }

  struct WeightedRow {
    std::int32_t row;
    float weight;
  };

  const Columns columns_;
  const Index class_begin_[3];
  const int depth_;
  const BoostingOptions options_;
  std::mt19937_64 random_;
  std::vector<float> weights_;
  std::vector<WeightedRow> active_, spare_;
  std::vector<std::uint8_t> leaf_of_;  ///< As a node number.
  std::vector<Index> shuffled_;        ///< The drawn features come first.
  const Index drawn_;
  std::vector<Split> splits_;
  std::vector<Histograms> histograms_;
};

bool is_share(float value) { return value > 0 && value <= 1; }

}  // namespace

void boost(View2<const std::uint8_t> rows, View1<const bool> positive, View1<const float> weights,
           const BoostingOptions& options, GrownTrees grown) {
  const Index count = rows.shape[0];
  require(positive.size() == count && weights.size() == count,
          "there must be one label and weight for each row");
  require(count < std::numeric_limits<std::int32_t>::max(), "there are too many rows");
  require(rows.shape[1] > 0, "the rows have no features");
  require(is_share(options.learning_rate) && is_share(options.kept_weight) && is_share(options.feature_share),
          "learning_rate, kept_weight and feature_share must be above 0 and at most 1");
  std::fill(grown.features.begin(), grown.features.end(), 0);
  const int depth = Trees{grown.features, grown.thresholds, grown.leaves}.checked_depth(rows.shape[1]);

  std::vector<std::int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  const Index negatives =
      std::stable_partition(order.begin(), order.end(), [&](Index row) { return !positive[row]; }) -
      order.begin();
  require(negatives > 0 && negatives < count, "boosting needs both positive and negative rows");
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  require(std::isfinite(total) && total > 0 && *std::min_element(weights.begin(), weights.end()) >= 0,
          "weights must be finite, not negative, and not all zero");
  std::vector<float> ordered_weights;
  for (Index row : order) ordered_weights.push_back(static_cast<float>(std::abs(weights[row]) / total));

  Booster booster(Columns(rows, order), negatives, std::move(ordered_weights), depth, options);
  for (Index tree = 0; tree < grown.leaves.shape[0]; ++tree) {
    booster.add_tree(grown.features[tree], grown.thresholds[tree], grown.leaves[tree]);
  }
}

}  // namespace slempose
