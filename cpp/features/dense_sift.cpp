#include "features/dense_sift.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr Index kOrientations = 8;
constexpr Index kCells = 4;
constexpr float kClip = 0.2f;
constexpr float kMinGradient = 1e-5f;  // Far below one grey level across a patch, far above rounding.

/// The angle of (x, y) in eighths of a turn, from 0 to 8, to within 2e-5.
SLEMPOSE_INLINE inline float eighths_of_turn(float x, float y) {
  const float a = std::abs(x), b = std::abs(y);
  const float t = minimum(a, b) / (maximum(a, b) + 1e-30f), s = t * t;
  float angle = t * (1.2730689f + s * (-0.4205505f + s * (0.2293627f + s * (-0.1083947f + s * 0.0265281f))));
  angle = b > a ? 2 - angle : angle;
  angle = x < 0 ? 4 - angle : angle;
  return y < 0 ? 8 - angle : angle;
}

/// Histograms of orientation under a triangular window, at every `pitch`-th pixel each way.
class Cells {
 public:
  Cells(View2<const float> image, Index bin, Index pitch)
      : image_(image),
        bin_(bin),
        pitch_(pitch),
        row_length_(((image.shape[1] - 1) / pitch + 1) * kOrientations),
        dx_(image.shape[1]),
        magnitudes_(image.shape[1]),
        angles_(image.shape[1]),
        pixels_((image.shape[1] + 2 * bin) * kOrientations),
        pooled_(row_length_),
        cells_(((image.shape[0] - 1) / pitch + 1) * row_length_) {}

  const float* at(Index row, Index column) const {
    return &cells_[row / pitch_ * row_length_ + column / pitch_ * kOrientations];
  }

  /// Beyond the image's edge, its last row or column repeats.
  template <class V>
  SLEMPOSE_INLINE void accumulate() {
    const Index rows = image_.shape[0];
    for (Index y = 1 - bin_; y < rows - 1 + bin_; ++y) {
      if (y == 1 - bin_ || (y > 0 && y < rows)) {
        bin_gradients(std::max<Index>(y, 0));
        pool_along_row<V>();
      }
      const Index first = (std::max<Index>(y - bin_ + 1, 0) + pitch_ - 1) / pitch_;
      for (Index row = first; row * pitch_ < std::min(y + bin_, rows); ++row) {
        const float weight = tent(y - row * pitch_);
        float* cells = &cells_[row * row_length_];
        for (Index i = 0; i < row_length_; ++i) cells[i] += weight * pooled_[i];
      }
    }
  }

 private:
  SLEMPOSE_INLINE float tent(Index offset) const { return static_cast<float>(bin_ - std::abs(offset)); }

  SLEMPOSE_INLINE void bin_gradients(Index y) {
    const Index rows = image_.shape[0], columns = image_.shape[1];
    const float* row = image_[y].data;
    const float* above = image_[std::max<Index>(y - 1, 0)].data;
    const float* below = image_[std::min(y + 1, rows - 1)].data;
    const float vertical = y == 0 || y == rows - 1 ? 1.0f : 0.5f;
    for (Index x = 1; x < columns - 1; ++x) dx_[x] = 0.5f * (row[x + 1] - row[x - 1]);
    dx_[0] = row[1] - row[0];
    dx_[columns - 1] = row[columns - 1] - row[columns - 2];
    float* __restrict magnitudes = magnitudes_.data(), * __restrict angles = angles_.data();
    for (Index x = 0; x < columns; ++x) {
      const float dy = vertical * (below[x] - above[x]), angle = eighths_of_turn(dx_[x], dy);
      magnitudes[x] = std::sqrt(dx_[x] * dx_[x] + dy * dy);
      angles[x] = angle >= 0 && angle <= 8 ? angle : 0;
    }

    std::fill(pixels_.begin(), pixels_.end(), 0.0f);
    float* pixels = &pixels_[bin_ * kOrientations];
    for (Index x = 0; x < columns; ++x) {
      const int lower = static_cast<int>(angles[x]);
      const float upper_share = (angles[x] - lower) * magnitudes[x];
      pixels[x * kOrientations + (lower & 7)] = magnitudes[x] - upper_share;
      pixels[x * kOrientations + ((lower + 1) & 7)] = upper_share;
    }
    for (Index x = 1; x < bin_; ++x) {
      std::copy_n(pixels, kOrientations, pixels - x * kOrientations);
      std::copy_n(pixels + (columns - 1) * kOrientations, kOrientations,
                  pixels + (columns - 1 + x) * kOrientations);
    }
  }

  /// A triangular window is the sum of the boxes of every width up to its own.
  template <class V>
  SLEMPOSE_INLINE void pool_along_row() {
    for (Index cell = 0; cell < row_length_; cell += kOrientations) {
      for (Index lane = 0; lane < kOrientations; lane += sizeof(V) / sizeof(float)) {
        const float* centre = &pixels_[bin_ * kOrientations + cell * pitch_ + lane];
        V box = load<V>(centre), sum = box;
        for (Index reach = kOrientations; reach < bin_ * kOrientations; reach += kOrientations) {
          box += load<V>(centre - reach) + load<V>(centre + reach);
          sum += box;
        }
        store(&pooled_[cell + lane], sum);
      }
    }
  }

  View2<const float> image_;
  Index bin_, pitch_, row_length_;
  std::vector<float> dx_, magnitudes_, angles_, pixels_, pooled_, cells_;
};

/// The mean over each cell of a Gaussian window two cells wide, divided by the triangular window's mass.
std::array<float, kCells> cell_weights(Index bin) {
  std::array<float, kCells> weights{};
  for (Index cell = 0; cell < kCells; ++cell) {
    for (Index offset = 1 - bin; offset < bin; ++offset) {
      const double z = (offset - bin * (cell - 1.5)) / (2.0 * bin);
      weights[cell] += static_cast<float>(std::exp(-0.5 * z * z) / ((2 * bin - 1) * bin * bin));
    }
  }
  return weights;
}

template <class V>
SLEMPOSE_INLINE inline void normalise(float* descriptor) {
  constexpr Index lanes = sizeof(V) / sizeof(float);
  V squares{}, sums{};
  for (Index i = 0; i < kSiftLength; i += lanes) squares += load<V>(descriptor + i) * load<V>(descriptor + i);
  const float length = std::sqrt(horizontal_sum(squares));
  if (!(length > kMinGradient)) {
    std::fill_n(descriptor, kSiftLength, 0.0f);
    return;
  }
  const V ceiling = broadcast<V>(kClip * length);
  for (Index i = 0; i < kSiftLength; i += lanes) {
    const V clipped = minimum(load<V>(descriptor + i), ceiling);
    store(descriptor + i, clipped);
    sums += clipped;
  }
  const float scale = 1 / horizontal_sum(sums);
  for (Index i = 0; i < kSiftLength; ++i) descriptor[i] = std::sqrt(descriptor[i] * scale);
}

}  // namespace

void dense_root_sift(View2<const float> image, SiftGrid grid, View2<float> descriptors) {
  grid.check();
  const Index down = grid.count(image.shape[0]), across = grid.count(image.shape[1]);
  require(descriptors.shape[0] == down * across && descriptors.shape[1] == kSiftLength,
          "the descriptors do not match the grid");
  if (down * across == 0) return;

  Cells cells(image, grid.bin, std::gcd(grid.bin, grid.step));
  dispatch([&](auto lanes) SLEMPOSE_INLINE { cells.accumulate<Floats<lanes>>(); });
  const auto weights = cell_weights(grid.bin);
  const Index next_cell = cells.at(0, grid.bin) - cells.at(0, 0);
  const Index next_row = cells.at(grid.bin, 0) - cells.at(0, 0);
  parallel_for(down, [&](Index y) {
    dispatch([&](auto lanes) SLEMPOSE_INLINE {
      using V = Floats<lanes>;
      for (Index x = 0; x < across; ++x) {
        const float* corner = cells.at(y * grid.step, x * grid.step);
        float* descriptor = descriptors[y * across + x].data;
        for (Index i = 0; i < kCells; ++i) {
          for (Index j = 0; j < kCells; ++j) {
            for (Index lane = 0; lane < kOrientations; lane += lanes) {
              store(descriptor + (i * kCells + j) * kOrientations + lane,
                    weights[i] * weights[j] * load<V>(corner + i * next_row + j * next_cell + lane));
            }
          }
        }
        normalise<V>(descriptor);
      }
    });
  });
}

}  // namespace slempose
