// Max-marginals by slempose's own schedule and type mixing, with only the distance transform exchanged.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "inference/max_plus.hpp"
#include "inference/propagation.hpp"

namespace {

using namespace slempose;

/// The signature of VLFeat's vl_image_distance_transform_f: the least cost along each of `lines` lines.
/// Its offset runs from child to parent, against a Spring's rest.
using LineTransform = void (*)(const float* costs, std::uint64_t length, std::uint64_t lines,
                               std::uint64_t step, std::uint64_t line_step, float* least,
                               std::uint64_t* source, float stiffness, float offset);

/// Algorithm 1 of Felzenszwalb and Huttenlocher, Theory of Computing 8, 2012, in single precision.
void lower_envelopes(const float* costs, std::uint64_t length, std::uint64_t lines, std::uint64_t step,
                     std::uint64_t line_step, float* least, std::uint64_t* source, float stiffness,
                     float offset) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const int count = static_cast<int>(length);
  std::vector<int> winners(count);
  std::vector<float> starts(count + 1), heights(count);
  for (std::uint64_t line = 0; line < lines; ++line) {
    const std::uint64_t first = line * line_step;
    for (int cell = 0; cell < count; ++cell)
      heights[cell] = costs[first + cell * step] + stiffness * cell * cell;
    int top = 0;
    winners[0] = 0;
    starts[0] = -kInfinity;
    for (int cell = 1; cell < count; ++cell) {
      float crossing;
      while ((crossing = (heights[cell] - heights[winners[top]]) / (2 * stiffness * (cell - winners[top]))) <=
             starts[top]) {
        --top;
      }
      winners[++top] = cell;
      starts[top] = crossing;
    }
    starts[top + 1] = kInfinity;
    top = 0;
    for (int cell = 0; cell < count; ++cell) {
      while (starts[top + 1] < cell - offset) ++top;
      const float stretch = winners[top] - cell + offset;
      least[first + cell * step] = costs[first + winners[top] * step] + stiffness * stretch * stretch;
      source[first + cell * step] = winners[top];
    }
  }
}

struct WithTransform : MaxPlus {
  WithTransform(View4<const float> scores, LineTransform chosen) : MaxPlus(scores), transform(chosen) {}

  void spread(const Edge& edge, bool upward, const float* in, float* out) const {
    const auto [types, rows, columns] = view(in).shape;
    const Index size = rows * columns;
    std::vector<float> costs(size), halfway(size);
    std::vector<std::uint64_t> source(size);
    for (Index type = 0; type < types; ++type, in += size, out += size) {
      const Spring x = upward ? edge.x[type] : edge.x[type].reversed();
      const Spring y = upward ? edge.y[type] : edge.y[type].reversed();
      for (Index i = 0; i < size; ++i) costs[i] = -in[i];
      transform(costs.data(), columns, rows, 1, columns, halfway.data(), source.data(), x.stiffness, -x.rest);
      transform(halfway.data(), rows, columns, columns, 1, costs.data(), source.data(), y.stiffness, -y.rest);
      for (Index i = 0; i < size; ++i) out[i] = -costs[i];
    }
  }

  LineTransform transform;
};

}  // namespace

/// The two passes of VLFeat's transform on a square, with the argmax as a row-major index. It finds the least
/// costs.
extern "C" void transform(const float* costs, std::int64_t side, float stiffness, LineTransform lines,
                          float* least, std::uint64_t* source) {
  std::vector<float> halfway(side * side);
  for (std::int64_t i = 0; i < side * side; ++i) source[i] = i;
  lines(costs, side, side, 1, side, halfway.data(), source, stiffness, 0);
  lines(halfway.data(), side, side, side, 1, least, source, stiffness, 0);
}

/// A textbook's message on (types, side, side) costs: every pair of types, and then each type's transform.
extern "C" void message(const float* costs, std::int64_t types, std::int64_t side, const float* springs,
                        const float* type_scores, float* least) {
  const std::int64_t size = side * side;
  std::vector<float> mixed(size), halfway(size);
  std::vector<std::uint64_t> source(size);
  for (std::int64_t parent = 0; parent < types; ++parent, least += size, springs += 4) {
    std::fill(mixed.begin(), mixed.end(), std::numeric_limits<float>::infinity());
    for (std::int64_t child = 0; child < types; ++child) {
      const float score = type_scores[parent * types + child];
      for (std::int64_t i = 0; i < size; ++i) mixed[i] = std::min(mixed[i], costs[child * size + i] - score);
    }
    lower_envelopes(mixed.data(), side, side, 1, side, halfway.data(), source.data(), springs[0],
                    -springs[1]);
    lower_envelopes(halfway.data(), side, side, side, 1, least, source.data(), springs[2], -springs[3]);
  }
}

/// `springs` is (parts, types, 4): stiffness and rest along x, then y. Without `transform`, the textbook's.
extern "C" void max_marginals(const float* scores, const std::int64_t* shape, const int* parents,
                              const float* springs, const float* type_scores, LineTransform transform,
                              float* out) {
  const View4<const float> in{scores, {shape[0], shape[1], shape[2], shape[3]}};
  const Index parts = shape[0], types = shape[1];
  std::vector<Edge> edges(parts);
  for (Edge& edge : edges) {
    for (Index type = 0; type < types; ++type, springs += 4) {
      edge.x.push_back({springs[0], springs[1]});
      edge.y.push_back({springs[2], springs[3]});
    }
    edge.types = types;
    edge.type_scores.assign(type_scores, type_scores + types * types);
    type_scores += types * types;
  }
  const DenseModel model(in, Tree({parents, parents + parts}), edges);
  WithTransform algebra(in, transform ? transform : lower_envelopes);
  Propagation propagation(algebra, model, out);
  propagation.pass_down();
  for (int part = 0; part < parts; ++part) {
    float* marginals = out + part * in[0].size();
    algebra.unload(propagation.belief(part), {marginals, in[0].shape});
    algebra.shift(marginals, -(model.offset + propagation.offset()));
  }
}
