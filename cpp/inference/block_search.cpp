#include "inference/block_search.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "base/simd.hpp"

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a < b){__VA_ARGS__})
#endif

namespace slempose {
namespace {

constexpr int kBlock = kSearchBlock;

/// Writes lane i of the 8 vectors to the 8 floats at out + i * stride.
template <int Lanes>
SLEMPOSE_INLINE inline void store_transposed(const Floats<Lanes> (&v)[kBlock], float* out, Index stride) {
  using V = Floats<Lanes>;
  V pairs[kBlock], quads[kBlock];
  if constexpr (Lanes == 8) {
    for (int i = 0; i < kBlock; i += 2) {
      pairs[i] = SHUFFLE(v[i], v[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
      pairs[i + 1] = SHUFFLE(v[i], v[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (int i : {0, 1, 4, 5}) {
      quads[i + i % 2] = SHUFFLE(pairs[i], pairs[i + 2], 0, 1, 8, 9, 4, 5, 12, 13);
      quads[i + i % 2 + 1] = SHUFFLE(pairs[i], pairs[i + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (int i = 0; i < 4; ++i) {
      store(out + i * stride, SHUFFLE(quads[i], quads[i + 4], 0, 1, 2, 3, 8, 9, 10, 11));
      store(out + (i + 4) * stride, SHUFFLE(quads[i], quads[i + 4], 4, 5, 6, 7, 12, 13, 14, 15));
    }
  } else {
    for (int i = 0; i < kBlock; i += 2) {
      pairs[i] = SHUFFLE(v[i], v[i + 1], 0, 4, 1, 5);
      pairs[i + 1] = SHUFFLE(v[i], v[i + 1], 2, 6, 3, 7);
    }
    for (int i : {0, 1, 4, 5}) {
      float* target = out + i % 2 * 2 * stride + i / 4 * 4;
      store(target, SHUFFLE(pairs[i], pairs[i + 2], 0, 1, 4, 5));
      store(target + stride, SHUFFLE(pairs[i], pairs[i + 2], 2, 3, 6, 7));
    }
  }
}

template <class V>
SLEMPOSE_INLINE inline bool any_greater(V a, V b) {
  using Words = typename VectorOf<std::uint64_t, sizeof(V) / 8>::type;
  const auto greater = reinterpret_cast<Words>(a > b);
  if constexpr (sizeof(V) == 32) {
    const auto folded = greater | SHUFFLE(greater, greater, 2, 3, 0, 1);
    return (folded[0] | folded[1]) != 0;
  } else {
    return (greater[0] | greater[1]) != 0;
  }
}

/// A spring's penalties along a line of `length` cells.
struct Penalties {
  Penalties(Spring spring, Index length)
      : blocks(length / kBlock), by_offset(2 * length), by_block(2 * blocks) {
    for (Index offset = 1 - length; offset < length; ++offset)
      by_offset[length + offset] = spring.cost(offset);
    for (Index step = 1 - blocks; step < blocks; ++step) {
      const float* centre = at(step * kBlock);
      by_block[blocks + step] = *std::min_element(centre - kBlock + 1, centre + kBlock);
    }
    cheapest_step = std::clamp<Index>(std::lround(spring.rest / kBlock), 1 - blocks, blocks - 1);
  }

  SLEMPOSE_INLINE const float* at(Index offset) const { return &by_offset[blocks * kBlock + offset]; }
  /// The least penalty between a block of parents and the block of children `step` further on.
  SLEMPOSE_INLINE float least(Index step) const { return by_block[blocks + step]; }

  Index blocks, cheapest_step;
  std::vector<float> by_offset, by_block;
};

/// Transforms every column of `scores`, and writes it as a row of `transposed`.
template <int Lanes>
SLEMPOSE_INLINE inline void search_columns(View2<const float> scores, const Penalties& penalties,
                                           float* transposed) {
  using V = Floats<Lanes>;
  const Index rows = scores.shape[0], columns = scores.shape[1], blocks = penalties.blocks;
  const V nothing = broadcast<V>(kForbidden);
  std::vector<float> block_best(blocks * Lanes);
  for (Index column = 0; column < columns; column += Lanes) {
    const float* strip = scores.data + column;
    V strip_best = nothing;
    for (Index block = 0; block < blocks; ++block) {
      V best = nothing;
      for (int i = 0; i < kBlock; ++i) best = maximum(best, load<V>(strip + (block * kBlock + i) * columns));
      store(&block_best[block * Lanes], best);
      strip_best = maximum(strip_best, best);
    }

    for (Index parents = 0; parents < blocks; ++parents) {
      V best[kBlock], worst = nothing;
      for (V& each : best) each = nothing;
      // Returns false once no block further out can matter.
      const auto visit = [&](Index children) SLEMPOSE_INLINE {
        const float least = penalties.least(children - parents);
        if (!any_greater(load<V>(&block_best[children * Lanes]) - least, worst)) {
          return any_greater(strip_best - least, worst);
        }
        const float* penalty = penalties.at((children - parents) * kBlock);
        const float* child = strip + children * kBlock * columns;
#pragma GCC unroll 1
        for (int c = 0; c < kBlock; ++c) {
          const V score = load<V>(child + c * columns);
#pragma GCC unroll 8
          for (int p = 0; p < kBlock; ++p) best[p] = maximum(best[p], score - penalty[c - p]);
        }
        worst = minimum(minimum(minimum(best[0], best[1]), minimum(best[2], best[3])),
                        minimum(minimum(best[4], best[5]), minimum(best[6], best[7])));
        return true;
      };
      const Index nearest = std::clamp<Index>(parents + penalties.cheapest_step, 0, blocks - 1);
      for (Index block = nearest; block >= 0 && visit(block);) --block;
      for (Index block = nearest + 1; block < blocks && visit(block);) ++block;
      store_transposed<Lanes>(best, transposed + column * rows + parents * kBlock, rows);
    }
  }
}

}  // namespace

void block_search(View2<const float> scores, Spring x, Spring y, View2<float> best) {
  x.check();
  y.check();
  const Index rows = scores.shape[0], columns = scores.shape[1];
  require(best.shape == scores.shape, "the transform's shapes differ");
  require(rows > 0 && columns > 0 && rows % kBlock == 0 && columns % kBlock == 0, "the grid must be padded");
  const Penalties down(y, rows), across(x, columns);
  const std::unique_ptr<float[]> halfway(new float[scores.size()]);
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    search_columns<lanes>(scores, down, halfway.get());
    search_columns<lanes>({halfway.get(), {columns, rows}}, across, best.data);
  });
}

}  // namespace slempose
