// Sum-product runs on probabilities, where a message is three matrix products. If the poses are so
// unlikely that underflow could matter, it runs again on logarithms, which is slow but always right.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/simd.hpp"
#include "inference/dense.hpp"
#include "inference/propagation.hpp"

namespace slempose {
namespace {

/// Every factor is at most 1, and sums are taken as means, so values stay in [0, 1]. Those below kTiny
/// become 0, which avoids slow denormals and changes the mean over all poses by about kTiny at most.
struct Probabilities {
  static constexpr double kTiny = 1e-150, kLogTrusted = -310;
  static constexpr Index kProductsPerPoll = 1 << 16;

  static double flushed(double value) { return value < kTiny ? 0 : value; }
  static double from_log(double score) { return score < -346 ? 0 : std::exp(score); }
  static double times(double a, double b) { return flushed(a * b); }
  static double plus(double a, double b) { return a + b; }

  /// out = left x right
  static void multiply(View2<const double> left, const double* right, Index stride, Index columns,
                       double* out) {
    const Index rows = left.shape[0], inner = left.shape[1];
    dispatch([&](auto lanes) SLEMPOSE_INLINE {
      constexpr int kWidth = lanes / 2, kVectors = 4;
      using V = typename VectorOf<double, kWidth>::type;
      const Index vector_columns = columns / (kVectors * kWidth) * (kVectors * kWidth);
      for (Index row = 0; row < rows; ++row) {
        if (inner * columns > kProductsPerPoll) poll_interrupt();
        const double* weights = left[row].data;
        double* target = out + row * stride;
        for (Index start = 0; start < vector_columns; start += kVectors * kWidth) {
          V sums[kVectors] = {};
          for (Index k = 0; k < inner; ++k) {
            for (int i = 0; i < kVectors; ++i)
              sums[i] += weights[k] * load<V>(right + k * stride + start + i * kWidth);
          }
          for (int i = 0; i < kVectors; ++i) store(target + start + i * kWidth, sums[i]);
        }
        std::fill(target + vector_columns, target + columns, 0.0);
        for (Index k = 0; k < inner && vector_columns < columns; ++k) {
          for (Index j = vector_columns; j < columns; ++j) target[j] += weights[k] * right[k * stride + j];
        }
        for (Index j = 0; j < columns; ++j) target[j] = target[j] < kTiny ? 0 : target[j];
      }
    });
  }

  /// Writes the belief as probabilities, and returns the log of its sum.
  static double normalise(const double* belief, View3<float> out) {
    const double total = std::accumulate(belief, belief + out.size(), 0.0), scale = total > 0 ? 1 / total : 0;
    std::transform(belief, belief + out.size(), out.data, [&](double value) { return value * scale; });
    return std::log(total);
  }
};

struct Logarithms {
  static double from_log(double score) { return score; }
  static double times(double a, double b) { return a + b; }
  static double plus(double a, double b) {
    return log_sum(2, [&](Index k) { return k ? a : b; });
  }

  template <class Term>
  static double log_sum(Index count, Term term) {
    double largest = kForbidden, sum = 0;
    for (Index k = 0; k < count; ++k) largest = std::max(largest, term(k));
    if (!(largest > kForbidden)) return kForbidden;
    for (Index k = 0; k < count; ++k) {
      const double gap = term(k) - largest;
      if (gap > -40) sum += std::exp(gap);
    }
    return largest + std::log(sum);
  }

  static void multiply(View2<const double> left, const double* right, Index stride, Index columns,
                       double* out) {
    for (Index row = 0; row < left.shape[0]; ++row) {
      poll_interrupt();
      for (Index j = 0; j < columns; ++j) {
        out[row * stride + j] =
            log_sum(left.shape[1], [&](Index k) { return left(row, k) + right[k * stride + j]; });
      }
    }
  }

  static double normalise(const double* belief, View3<float> out) {
    // The largest is taken off first: beside a huge one, the log of the sum would be rounded away.
    const double largest = *std::max_element(belief, belief + out.size());
    if (!(largest > kForbidden)) return kForbidden;
    const double total = log_sum(out.size(), [&](Index k) { return belief[k] - largest; });
    std::transform(belief, belief + out.size(), out.data,
                   [&](double value) { return std::exp(value - largest - total); });
    return largest + total;
  }
};

/// The largest score, or 0 if all are forbidden.
template <class Scores>
double ceiling(const Scores& scores) {
  float largest = kForbidden;
  for (float score : scores) largest = std::max(largest, score);
  return largest > kForbidden ? largest : 0;
}

template <class Numbers>
class Averaging {
 public:
  using Value = double;

  explicit Averaging(View4<const float> scores)
      : scores_(scores), types_(scores.shape[1]), rows_(scores.shape[2]), columns_(scores.shape[3]) {}

  Index volume_size() const { return types_ * rows_ * columns_; }

  const double* load(int part, double* out) const {
    const View3<const float> scores = scores_[part];
    const double top = ceiling(scores);
    std::transform(scores.begin(), scores.end(), out,
                   [&](float score) { return Numbers::from_log(score - top); });
    return out;
  }

  bool combine(const double* a, const double* b, double* out) const {
    for (Index i = 0; i < volume_size(); ++i) out[i] = Numbers::times(a[i], b[i]);
    return false;  // Double precision has digits to spare.
  }

  void mix(const Edge& edge, bool upward, const double* in, double* out) const {
    const double shift = ceiling(edge.type_scores) + std::log(types_);
    std::vector<double> table(types_ * types_);
    for (Index i = 0; i < types_ * types_; ++i) {
      table[i] = Numbers::from_log(type_score(edge, upward, i / types_, i % types_) - shift);
    }
    constexpr Index kChunk = 128;
    const Index plane = rows_ * columns_;
    parallel_ranges(plane, kChunk, [&](Index start, Index end) {
      const Index count = end - start;
      std::vector<double> senders(types_ * count), receivers(senders.size());
      for (Index type = 0; type < types_; ++type)
        std::copy_n(in + type * plane + start, count, &senders[type * count]);
      Numbers::multiply({table.data(), {types_, types_}}, senders.data(), count, count, receivers.data());
      for (Index type = 0; type < types_; ++type)
        std::copy_n(&receivers[type * count], count, out + type * plane + start);
    });
  }

  void spread(const Edge& edge, bool upward, const double* in, double* out) const {
    parallel_for(types_, [&](Index type) {
      const Spring x = edge.x[type], y = edge.y[type];
      const Index start = type * rows_ * columns_;
      blur(in + start, upward ? x : x.reversed(), upward ? y : y.reversed(), out + start);
    });
  }

  void cross(const Edge& edge, bool upward, const double* in, double* out) const {
    const double shift = ceiling(edge.type_scores) + std::log(types_);
    const Index plane = rows_ * columns_;
    parallel_for(types_, [&](Index receiver) {
      std::vector<double> blurred(plane);
      double* sum = out + receiver * plane;
      std::fill_n(sum, plane, Numbers::from_log(kForbidden));
      for_each_link(edge, upward, receiver, [&](Index sender, const Link& link) {
        poll_interrupt();
        blur(in + sender * plane, link.x, link.y, blurred.data());
        const double weight = Numbers::from_log(link.score - shift);
        for (Index i = 0; i < plane; ++i) sum[i] = Numbers::plus(sum[i], Numbers::times(weight, blurred[i]));
      });
    });
  }

  double drift(const double*) const { return 0; }
  void shift(double*, double) const {}

 private:
  /// Sends one plane from the child's end of the springs to the parent's.
  void blur(const double* in, Spring x, Spring y, double* out) const {
    const auto down = kernel(y, rows_), across = kernel(x.reversed(), columns_);
    std::vector<double> halfway(rows_ * columns_);
    Numbers::multiply({down.data(), {rows_, rows_}}, in, columns_, columns_, halfway.data());
    Numbers::multiply({halfway.data(), {rows_, columns_}}, across.data(), columns_, columns_, out);
  }

  /// Entry (i, j) weighs the offset j - i.
  static std::vector<double> kernel(Spring spring, Index length) {
    std::vector<double> by_offset(2 * length), matrix(length * length);
    const double log_length = std::log(length);
    for (Index i = 0; i < 2 * length; ++i)
      by_offset[i] = Numbers::from_log(-spring.cost(i - length) - log_length);
    for (Index i = 0; i < length; ++i) std::copy_n(&by_offset[length - i], length, &matrix[i * length]);
    return matrix;
  }

  View4<const float> scores_;
  Index types_, rows_, columns_;
};

/// Returns the log of the mean, over all poses, of the product of the scaled factors.
template <class Numbers>
double propagate(const DenseModel& model, View4<float> marginals) {
  Averaging<Numbers> algebra(model.scores);
  Propagation propagation(algebra, model);
  propagation.pass_down();
  double log_total = 0;
  for (int part = 0; part < model.tree.size(); ++part)
    log_total = Numbers::normalise(propagation.belief(part), marginals[part]);
  return log_total - std::log(algebra.volume_size());
}

}  // namespace

double sum_product(const DenseModel& model, View4<float> marginals) {
  require(marginals.shape == model.scores.shape, "marginals have the scores' shape");
  double log_partition = propagate<Probabilities>(model, marginals);
  if (!(log_partition > Probabilities::kLogTrusted)) log_partition = propagate<Logarithms>(model, marginals);
  for (int part = 0; part < model.tree.size(); ++part) {
    log_partition += ceiling(model.scores[part]) + std::log(model.scores[part].size());
    if (part != model.tree.root()) log_partition += ceiling(model.edges[part].type_scores);
  }
  return log_partition + model.offset;
}

}  // namespace slempose
