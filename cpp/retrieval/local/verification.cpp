#include "retrieval/local/verification.hpp"

#include <Eigen/Core>
#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "base/checks.hpp"

namespace slempose {
namespace {

using Eigen::Matrix2d;
using Eigen::Vector2d;

constexpr Index kProposals = 64, kRefined = 4, kRefits = 3;
constexpr double kMostScaleRatio = 1.6, kLeastCosine = 0.866;  // 30 degrees
/// One match's scale and angle are rough, so its proposal may miss by this share of the distance from it.
constexpr double kProposalError = 0.15;
/// The proposal counts in a refit as much as a match this far from the centre: points on a line fit too.
constexpr double kPriorPixels = 20;

struct Pair {
  Vector2d from, to;
  double scale;
  Vector2d turn;  ///< The cosine and sine.
};

struct Model {
  const Pair* seed;
  Matrix2d linear;
  Vector2d from, to;  ///< One point, and where it goes.
  std::vector<Index> inliers;
};

Matrix2d similarity(const Pair& pair) {
  return pair.scale * (Matrix2d() << pair.turn.x(), -pair.turn.y(), pair.turn.y(), pair.turn.x()).finished();
}

void find_inliers(Model& model, const std::vector<Pair>& pairs, double tolerance, double growth) {
  const Pair& seed = *model.seed;
  model.inliers.clear();
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const Pair& pair = pairs[i];
    if (pair.turn.dot(seed.turn) < kLeastCosine || pair.scale > kMostScaleRatio * seed.scale ||
        seed.scale > kMostScaleRatio * pair.scale) {
      continue;
    }
    const Vector2d reach = model.linear * (pair.from - model.from);
    const double allowed = tolerance * tolerance * seed.scale + growth * growth * reach.squaredNorm();
    if ((model.to + reach - pair.to).squaredNorm() <= allowed) model.inliers.push_back(i);
  }
}

/// Least squares on the inliers, drawn a little towards the seed's similarity.
void refit(Model& model, const std::vector<Pair>& pairs) {
  model.from = model.to = Vector2d::Zero();
  for (Index i : model.inliers) {
    model.from += pairs[i].from / model.inliers.size();
    model.to += pairs[i].to / model.inliers.size();
  }
  Matrix2d spread = kPriorPixels * kPriorPixels * Matrix2d::Identity();
  Matrix2d cross = similarity(*model.seed) * spread;
  for (Index i : model.inliers) {
    const Vector2d from = pairs[i].from - model.from;
    spread += from * from.transpose();
    cross += (pairs[i].to - model.to) * from.transpose();
  }
  model.linear = cross * spread.inverse();
}

std::vector<Pair> pairs_of(View2<const float> source, View2<const float> target) {
  require(source.shape == target.shape && source.shape[1] == 4, "key points must be two arrays (matches, 4)");
  require(all_finite(source) && all_finite(target), "key points must be finite");
  std::vector<Pair> pairs;
  for (Index i = 0; i < source.shape[0]; ++i) {
    const auto a = source[i], b = target[i];
    require(a[2] > 0 && b[2] > 0, "a key point's diameter must be positive");
    const double angle = double{b[3]} - a[3];
    pairs.push_back({{a[0], a[1]}, {b[0], b[1]}, double{b[2]} / a[2], {std::cos(angle), std::sin(angle)}});
  }
  return pairs;
}

bool has_more_inliers(const Model& a, const Model& b) { return a.inliers.size() > b.inliers.size(); }

}  // namespace

AffineFit fit_affine(View2<const float> source, View2<const float> target, double tolerance) {
  const auto pairs = pairs_of(source, target);
  if (pairs.empty()) return {};
  std::vector<Model> models;
  for (Index i = 0; i < std::min(kProposals, source.shape[0]); ++i) {
    models.push_back({&pairs[i], similarity(pairs[i]), pairs[i].from, pairs[i].to, {}});
    find_inliers(models.back(), pairs, tolerance, kProposalError);
  }
  std::stable_sort(models.begin(), models.end(), has_more_inliers);
  models.resize(std::min<Index>(kRefined, models.size()));
  for (Model& model : models) {
    for (Index round = 0; round < kRefits && !model.inliers.empty(); ++round) {
      refit(model, pairs);
      find_inliers(model, pairs, tolerance, 0);
    }
  }
  const Model& best = *std::min_element(models.begin(), models.end(), has_more_inliers);
  const Matrix2d& a = best.linear;
  const Vector2d shift = best.to - a * best.from;
  return {{a(0, 0), a(0, 1), shift.x(), a(1, 0), a(1, 1), shift.y()}, best.inliers};
}

}  // namespace slempose
