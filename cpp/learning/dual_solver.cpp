#include "learning/dual_solver.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/dot.hpp"
#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr float kTopLevel = 127;
constexpr Index kMaxLength = 1 << 17;  // Products of two patches then fit in 32 bits.
constexpr double kTolerance = 1e-4;    // Of score; smaller violations are left alone.
constexpr int kExchangesPerCandidate = 4;

SLEMPOSE_INLINE inline void expand(const std::int8_t* __restrict levels, Index length,
                                   float* __restrict out) {
  for (Index k = 0; k < length; ++k) out[k] = levels[k];
}

}  // namespace

DualSolver::DualSolver(const WeightPrior& prior)
    : filter_count_(prior.filters.shape[0]),
      length_(prior.filters.shape[1]),
      filters_(prior.filters.begin(), prior.filters.end()),
      coupling_(prior.coupling.begin(), prior.coupling.end()),
      variances_(prior.variances.begin(), prior.variances.end()),
      floors_(prior.floors.begin(), prior.floors.end()),
      expanded_(length_),
      unbounded_scalars_(prior.scalars.begin(), prior.scalars.end()),
      links_(filter_count_) {
  require(length_ <= kMaxLength, "the filters are too long");
  require(prior.coupling.shape[0] == filter_count_ && prior.coupling.shape[1] == filter_count_,
          "the coupling needs a row and a column for each filter");
  require(prior.variances.shape == prior.scalars.shape && prior.floors.shape == prior.scalars.shape,
          "each scalar needs a variance and a floor");
  require(all_finite(prior.filters) && all_finite(prior.coupling) && all_finite(prior.scalars) &&
              all_finite(prior.variances),
          "the prior holds NaN or infinity");
  for (float variance : variances_) require(variance >= 0, "a variance is negative");
  for (float floor : floors_) require(floor < -kForbidden, "a floor is NaN or +infinity");
  for (std::int32_t a = 0; a < filter_count_; ++a) {
    for (std::int32_t b = 0; b < filter_count_; ++b) {
      require(prior.coupling(a, b) == prior.coupling(b, a), "the coupling is not symmetric");
      if (prior.coupling(a, b) != 0) links_[a].push_back({b, prior.coupling(a, b)});
    }
  }
}

void DualSolver::add(const Candidates& given, double cost) {
  const Index count = given.losses.shape[0];
  require(count >= 1 && given.losses[0] == 0, "the first candidate must be the truth, with no loss");
  require(std::isfinite(cost) && cost > 0, "the cost must be positive");
  require(given.filter_ids.shape[0] == count && given.scalar_ids.shape[0] == count &&
              given.values.shape == given.scalar_ids.shape &&
              given.patches.shape == std::array{count, given.filter_ids.shape[1], length_},
          "the candidates' arrays do not fit each other or the filters");
  require(all_within(given.filter_ids, -1, filter_count_) &&
              all_within(given.scalar_ids, -1, static_cast<Index>(floors_.size())),
          "a candidate names a weight that does not exist");
  require(all_finite(given.values) && all_finite(given.losses), "a candidate holds NaN or infinity");

  Example example{{}, std::vector<double>(count * count)};
  for (Index j = 0; j < count; ++j) {
    example.candidates.push_back(compress(given, j));
    for (Index k = 0; k <= j; ++k) {
      example.gram[j * count + k] = example.gram[k * count + j] =
          inner_product(example.candidates[j], example.candidates[k]);
    }
  }
  example.candidates[0].mass = cost;
  examples_.push_back(std::move(example));
}

double DualSolver::visit(View1<const std::int64_t> examples) {
  require(all_within(examples, 0, size()), "there is no such example");
  double gap = 0;
  for (auto index : examples) {
    poll_interrupt();
    gap += optimise(examples_[index]);
  }
  return gap;
}

std::vector<float> DualSolver::scalars() const {
  std::vector<float> bounded(floors_.size());
  for (std::size_t k = 0; k < bounded.size(); ++k) {
    bounded[k] = std::max(floors_[k], static_cast<float>(unbounded_scalars_[k]));
  }
  return bounded;
}

DualSolver::Candidate DualSolver::compress(const Candidates& given, Index row) const {
  Candidate candidate;
  candidate.loss = given.losses[row];
  const Index length = length_;
  for (Index place = 0; place < given.filter_ids.shape[1]; ++place) {
    if (given.filter_ids(row, place) < 0) continue;
    const float* values = given.patches[row][place].data;
    Patch patch{given.filter_ids(row, place), 0, std::vector<std::int8_t>(length)};
    std::int8_t* levels = patch.levels.data();
    patch.step = dispatch([&](auto) SLEMPOSE_INLINE {
      // Magnitudes are ordered as their bits are, with infinity and NaN last.
      std::int32_t bits = 0;
      for (Index k = 0; k < length; ++k) bits = maximum(bits, load<std::int32_t>(values + k) & 0x7fffffff);
      const float step = load<float>(&bits) / kTopLevel;
      require(std::isfinite(step), "a candidate holds NaN or infinity");
      if (!std::isnormal(step)) return 0.0f;
      const float* __restrict source = values;
      std::int8_t* __restrict target = levels;
      for (Index k = 0, end = length; k < end; ++k) {
        target[k] = static_cast<std::int8_t>(static_cast<int>(source[k] / step + 128.5f) - 128);
      }
      return step;
    });
    candidate.patches.push_back(std::move(patch));
  }
  for (Index place = 0; place < given.scalar_ids.shape[1]; ++place) {
    if (given.scalar_ids(row, place) < 0) continue;
    candidate.terms.push_back({given.scalar_ids(row, place), given.values(row, place)});
  }
  return candidate;
}

double DualSolver::inner_product(const Candidate& a, const Candidate& b) const {
  double sum = 0;
  for (const Patch& p : a.patches) {
    for (const Patch& q : b.patches) {
      const double covariance = coupling_[p.filter * filter_count_ + q.filter];
      if (covariance == 0) continue;
      sum += covariance * p.step * q.step * dispatch([&](auto) SLEMPOSE_INLINE {
               std::int32_t product = 0;
               for (Index k = 0; k < length_; ++k) product += p.levels[k] * q.levels[k];
               return product;
             });
    }
  }
  for (const Term& s : a.terms) {
    for (const Term& t : b.terms) {
      if (s.scalar == t.scalar) sum += static_cast<double>(variances_[s.scalar]) * s.value * t.value;
    }
  }
  return sum;
}

double DualSolver::score(const Candidate& candidate) {
  double sum = 0;
  for (const Patch& patch : candidate.patches) {
    sum += patch.step * dispatch([&](auto lanes) SLEMPOSE_INLINE {
             expand(patch.levels.data(), length_, expanded_.data());
             return dot<lanes>(expanded_.data(), filters_.data() + patch.filter * length_, length_);
           });
  }
  for (const Term& term : candidate.terms) {
    sum += term.value * std::max<double>(floors_[term.scalar], unbounded_scalars_[term.scalar]);
  }
  return sum;
}

void DualSolver::add_to_weights(const Candidate& candidate, double amount) {
  for (const Patch& patch : candidate.patches) {
    dispatch([&](auto) SLEMPOSE_INLINE {
      const Index length = length_;
      expand(patch.levels.data(), length, expanded_.data());
      for (const Link& link : links_[patch.filter]) {
        const auto factor = static_cast<float>(amount * patch.step * link.covariance);
        const float* __restrict source = expanded_.data();
        float* __restrict filter = filters_.data() + link.filter * length;
        for (Index k = 0; k < length; ++k) filter[k] += factor * source[k];
      }
    });
  }
  for (const Term& term : candidate.terms) {
    unbounded_scalars_[term.scalar] += amount * variances_[term.scalar] * term.value;
  }
}

// Moves mass from the lowest-scoring candidate that has any to the highest-scoring one, a few times.
// The Gram matrix ignores the floors, which only makes a step shorter than it could be.
double DualSolver::optimise(Example& example) {
  auto& candidates = example.candidates;
  const Index count = static_cast<Index>(candidates.size());
  std::vector<double> scores(count), gained(count);
  for (Index j = 0; j < count; ++j) scores[j] = candidates[j].loss + score(candidates[j]);
  const double top = *std::max_element(scores.begin(), scores.end());
  double gap = 0;
  for (Index j = 0; j < count; ++j) gap += candidates[j].mass * (top - scores[j]);

  for (Index exchange = 0; exchange < kExchangesPerCandidate * count; ++exchange) {
    const Index high = std::max_element(scores.begin(), scores.end()) - scores.begin();
    Index low = high;
    for (Index j = 0; j < count; ++j) {
      if (candidates[j].mass > 0 && scores[j] < scores[low]) low = j;
    }
    const double violation = scores[high] - scores[low];
    if (!(violation > kTolerance)) break;
    const double *to = &example.gram[high * count], *from = &example.gram[low * count];
    const double curvature = to[high] + from[low] - 2 * to[low];
    const double available = candidates[low].mass;
    const double moved = violation < curvature * available ? violation / curvature : available;
    candidates[low].mass -= moved, gained[low] -= moved;
    candidates[high].mass += moved, gained[high] += moved;
    for (Index j = 0; j < count; ++j) scores[j] -= moved * (to[j] - from[j]);
  }
  for (Index j = 0; j < count; ++j) {
    if (gained[j] != 0) add_to_weights(candidates[j], -gained[j]);
  }
  return gap;
}

}  // namespace slempose
