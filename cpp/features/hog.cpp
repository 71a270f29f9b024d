#include "features/hog.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr int kSigned = 18, kUnsigned = 9, kTexture = kSigned + kUnsigned;
constexpr int kPaddedBins = 24;
constexpr float kClip = 0.2f, kEnergyFloor = 1e-4f, kTextureWeight = 0.2357f;

/// Three consecutive image rows as floats, one plane per colour, with the edge pixels repeated.
class RowWindow {
 public:
  explicit RowWindow(View3<const std::uint8_t> image)
      : image_(image), stride_(image.shape[1] + 2 + kMaxLanes), planes_(9 * stride_) {}

  SLEMPOSE_INLINE float* plane(Index y, int colour) {
    return planes_.data() + ((y + 3) % 3 * 3 + colour) * stride_ + 1;
  }

  SLEMPOSE_INLINE void read(Index y) {
    const Index width = image_.shape[1];
    const std::uint8_t* __restrict pixels = image_[std::clamp<Index>(y, 0, image_.shape[0] - 1)].data;
    float* __restrict red = plane(y, 0);
    float* __restrict green = plane(y, 1);
    float* __restrict blue = plane(y, 2);
    for (Index x = 0; x < width; ++x) {
      red[x] = pixels[3 * x];
      green[x] = pixels[3 * x + 1];
      blue[x] = pixels[3 * x + 2];
    }
    for (float* row : {plane(y, 0), plane(y, 1), plane(y, 2)}) {
      row[-1] = row[0];
      row[width] = row[width - 1];
    }
  }

 private:
  View3<const std::uint8_t> image_;
  Index stride_;
  std::vector<float> planes_;
};

/// The magnitude and signed bin of each pixel of row y, from the colour with the largest gradient.
template <int Lanes>
SLEMPOSE_INLINE inline void row_gradients(RowWindow& rows, Index y, Index width, float* magnitudes,
                                          std::int32_t* bins) {
  using V = Floats<Lanes>;
  const float *above[3], *here[3], *below[3];
  for (int c = 0; c < 3; ++c) {
    above[c] = rows.plane(y - 1, c), here[c] = rows.plane(y, c), below[c] = rows.plane(y + 1, c);
  }
  for (Index x = 0; x < width; x += Lanes) {
    V dx{}, dy{}, energy{};
    for (int c = 0; c < 3; ++c) {
      const V along_x = load<V>(here[c] + x + 1) - load<V>(here[c] + x - 1);
      const V along_y = load<V>(below[c] + x) - load<V>(above[c] + x);
      const V squared = along_x * along_x + along_y * along_y;
      const auto larger = squared > energy;
      dx = larger ? along_x : dx;
      dy = larger ? along_y : dy;
      energy = maximum(squared, energy);
    }
    // Count the bin boundaries (10, 30, 50 and 70 degrees) passed in the first quadrant, then unfold.
    const V run = maximum(dx, -dx), rise = maximum(dy, -dy);
    Ints<Lanes> bin{};
    for (float tangent : {0.17632698f, 0.57735027f, 1.19175359f, 2.74747742f}) bin -= rise > run * tangent;
    // A vertical gradient lies on a boundary; this keeps opposite gradients in opposite bins.
    bin = ((dx < 0) | ((dx == 0) & (dy < 0))) ? kUnsigned - bin : bin;
    bin = ((dy < 0) & (bin > 0)) ? kSigned - bin : bin;
    store(bins + x, bin);
    store(magnitudes + x, energy);
  }
  for (Index x = 0; x < width; ++x) magnitudes[x] = std::sqrt(magnitudes[x]);
}

/// Spreads per-column histograms bilinearly over one row of cells.
template <int Lanes>
SLEMPOSE_INLINE inline void pool_columns(const float* columns, Index width, int cell, View2<float> cells) {
  using V = Floats<Lanes>;
  const float per_pixel = 1.0f / cell;
  for (Index i = 0; i < cells.shape[0]; ++i) {
    const float centre = (i + 0.5f) * cell - 0.5f;
    const Index first = std::max<Index>(0, i * cell - cell / 2);
    const Index end = std::min<Index>(width, (i + 1) * cell + cell / 2);
    V sums[kPaddedBins / Lanes] = {};
    for (Index x = first; x < end; ++x) {
      const float weight = 1 - std::abs(x - centre) * per_pixel;
      for (int k = 0; k < kPaddedBins / Lanes; ++k) {
        sums[k] += weight * load<V>(columns + x * kPaddedBins + k * Lanes);
      }
    }
    float* histogram = cells[i].data;
    for (int k = 0; k < kPaddedBins / Lanes; ++k) store(histogram + k * Lanes, sums[k]);
    for (int k = 0; k < kUnsigned; ++k) histogram[kSigned + k] = histogram[k] + histogram[k + kUnsigned];
  }
}

/// Votes go to per-column histograms first, so that neighbouring pixels never wait on the same sum.
template <int Lanes>
SLEMPOSE_INLINE inline void vote(View3<const std::uint8_t> image, int cell, View3<float> histograms) {
  const Index height = std::min(image.shape[0], histograms.shape[0] * cell);
  const Index width = std::min(image.shape[1], histograms.shape[1] * cell);
  RowWindow rows(image);
  std::vector<float> magnitudes(width + kMaxLanes), upper(width * kPaddedBins), lower(width * kPaddedBins);
  std::vector<std::int32_t> bins(width + kMaxLanes);
  rows.read(-1);
  rows.read(0);
  Index y = 0;
  for (Index row = -1; row < histograms.shape[0]; ++row) {
    const float centre = (row + 0.5f) * cell - 0.5f;
    for (; y < height && y < centre + cell; ++y) {
      rows.read(y + 1);
      row_gradients<Lanes>(rows, y, width, magnitudes.data(), bins.data());
      const float lower_share = (y - centre) / cell, upper_share = 1 - lower_share;
      for (Index x = 0; x < width; ++x) {
        const Index slot = x * kPaddedBins + bins[x];
        const float magnitude = magnitudes[x];
        upper[slot] += upper_share * magnitude;
        lower[slot] += lower_share * magnitude;
      }
    }
    if (row >= 0) pool_columns<Lanes>(upper.data(), width, cell, histograms[row]);
    upper.swap(lower);
    std::fill(lower.begin(), lower.end(), 0.0f);
  }
}

template <int Lanes>
SLEMPOSE_INLINE inline void normalise(View3<const float> histograms, View3<float> features) {
  using V = Floats<Lanes>;
  const Index rows = histograms.shape[0], columns = histograms.shape[1];
  std::vector<float> energy(rows * columns), block_scale(rows * columns);
  for (Index i = 0; i < rows * columns; ++i) {
    const float* bins = histograms.data + i * kHogChannels + kSigned;
    V squares{};
    for (int k = 0; k < kUnsigned - 1; k += Lanes) squares += load<V>(bins + k) * load<V>(bins + k);
    energy[i] = horizontal_sum(squares) + bins[kUnsigned - 1] * bins[kUnsigned - 1];
  }
  for (Index i = 0; i < (rows - 1) * columns - 1; ++i) {
    const float block = energy[i] + energy[i + 1] + energy[i + columns] + energy[i + columns + 1];
    block_scale[i] = 1 / std::sqrt(block + kEnergyFloor);
  }
  float texture_weights[kHogChannels] = {};
  std::fill_n(texture_weights, kSigned, kTextureWeight);
  for (Index y = 0; y < rows - 2; ++y) {
    for (Index x = 0; x < columns - 2; ++x) {
      const float* blocks = &block_scale[y * columns + x];
      const float scales[4] = {blocks[0], blocks[1], blocks[columns], blocks[columns + 1]};
      const float* histogram = &histograms(y + 1, x + 1, 0);
      float* out = &features(y, x, 0);
      V texture[4] = {};
      for (int k = 0; k < kHogChannels; k += Lanes) {
        V sum{};
        for (int block = 0; block < 4; ++block) {
          const V clipped = minimum(load<V>(histogram + k) * scales[block], broadcast<V>(kClip));
          sum += clipped;
          texture[block] += clipped * load<V>(texture_weights + k);
        }
        store(out + k, sum * 0.5f);
      }
      for (int block = 0; block < 4; ++block) out[kTexture + block] = horizontal_sum(texture[block]);
    }
  }
}

}  // namespace

Index hog_cells(Index pixels, int cell) {
  require(cell >= 2 && cell <= 1024, "a HOG cell must be from 2 to 1024 pixels wide");
  return std::max<Index>(0, (pixels + cell / 2) / cell - 2);
}

void hog(View3<const std::uint8_t> image, int cell, View3<float> features) {
  require(image.shape[2] == 3, "HOG needs an image with three colours");
  const Index rows = hog_cells(image.shape[0], cell), columns = hog_cells(image.shape[1], cell);
  require(features.shape == std::array{rows, columns, kHogChannels}, "the HOG output has the wrong shape");
  if (rows == 0 || columns == 0) return;
  std::vector<float> storage((rows + 2) * (columns + 2) * kHogChannels);
  const View3<float> histograms{storage.data(), {rows + 2, columns + 2, kHogChannels}};
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    vote<lanes>(image, cell, histograms);
    normalise<lanes>(histograms, features);
  });
}

}  // namespace slempose
