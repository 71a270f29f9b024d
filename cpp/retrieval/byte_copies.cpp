#include "retrieval/byte_copies.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numeric>

#include "base/parallel.hpp"
#include "base/simd.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace slempose {
namespace {

// A tile is a Header, and then for every four columns, those bytes of each row in turn.
struct Header {
  float scales[kByteTileRows], errors[kByteTileRows], lengths[kByteTileRows];
};
constexpr Index kQuad = 4, kStep = kQuad * kByteTileRows;

// AVX2 adds two products of an unsigned and a signed byte in 16 bits, which 2 * 255 * 63 just fits.
constexpr int kRowLimit = 127, kQueryLimit = 63, kRowZero = 128;
constexpr Index kParts = 16;
constexpr Index kAhead = 4096;  // The hardware does not prefetch across pages.

Index padded(Index width) { return (width + kParts - 1) / kParts * kParts; }

/// `error` and `length` are at least the norms of what was lost and of what was kept.
struct Rounding {
  float scale, error, length;
};

/// `width` is padded. Values whose squares could underflow or overflow get an infinite error.
Rounding round_to_bytes(const float* values, Index width, int limit, std::int8_t* bytes) {
  return dispatch([=](auto) SLEMPOSE_INLINE {
    float peaks[kParts] = {}, squares[kParts] = {}, errors[kParts] = {};
    for (Index i = 0; i < width; i += kParts) {
      for (Index part = 0; part < kParts; ++part) {
        peaks[part] = maximum(peaks[part], std::abs(values[i + part]));
        squares[part] += values[i + part] * values[i + part];
      }
    }
    const float peak = *std::max_element(peaks, peaks + kParts);
    const float length = std::sqrt(std::accumulate(squares, squares + kParts, 0.0f));
    if (!(peak > 1e-12f && length < 1e15f)) {
      std::fill_n(bytes, width, 0);
      return Rounding{0, peak == 0 && length == 0 ? 0 : std::numeric_limits<float>::infinity(), 0};
    }
    const float scale = peak / limit, inverse = limit / peak;
    const auto whole = [inverse](float value)
                           SLEMPOSE_INLINE { return static_cast<int>(value * inverse + 128.5f) - 128; };
    std::transform(values, values + width, bytes, whole);
    for (Index i = 0; i < width; i += kParts) {
      for (Index part = 0; part < kParts; ++part) {
        const float error = values[i + part] - scale * bytes[i + part];
        errors[part] += error * error;
      }
    }
    // A sum of n products in single precision is within n 2^-24 of the product of the two norms.
    const float rounding = (width + 16) * 0x1p-23f;
    const float error = std::sqrt(std::accumulate(errors, errors + kParts, 0.0f)) * (1 + rounding);
    const float kept = length * (1 + rounding) + error;
    return Rounding{scale, error + rounding * kept, kept};
  });
}

template <class T>
SLEMPOSE_INLINE inline T upper_bound(const ByteFilter::Query& query, T sums, T scales, T errors, T lengths) {
  return sums * scales * query.scale + lengths * query.error + errors * query.length;
}

unsigned reach_plainly(const std::uint8_t* tile, Index depth, const std::int8_t* bytes,
                       const ByteFilter::Query& query, float threshold) {
  const auto header = load<Header>(tile);
  unsigned reached = 0;
  for (Index row = 0; row < kByteTileRows; ++row) {
    const std::uint8_t* columns = tile + sizeof(Header) + row * kQuad;
    std::int32_t sum = -query.offset;
    for (Index i = 0; i < depth; ++i) sum += columns[i / kQuad * kStep + i % kQuad] * bytes[i];
    const float bound =
        upper_bound<float>(query, sum, header.scales[row], header.errors[row], header.lengths[row]);
    reached |= unsigned{!(bound < threshold)} << row;
  }
  return reached;
}

#if defined(__x86_64__)
template <int kQueries>
SLEMPOSE_AVX2 unsigned reach_on_avx2(const std::uint8_t* tile, Index depth, const std::int8_t* bytes,
                                     const ByteFilter::Query* queries, const float* thresholds) {
  const __m256i ones = _mm256_set1_epi16(1);
  Ints<8> sums[kQueries][2] = {};
  const std::uint8_t* columns = tile + sizeof(Header);
  for (Index i = 0; i < depth; i += kQuad, columns += kStep) {
    if (kQueries == 1) __builtin_prefetch(reinterpret_cast<const void*>(std::uintptr_t(columns) + kAhead));
    const __m256i rows[2] = {load<__m256i>(columns), load<__m256i>(columns + kStep / 2)};
#pragma GCC unroll 4
    for (int j = 0; j < kQueries; ++j) {
      const __m256i quad = _mm256_set1_epi32(load<std::int32_t>(bytes + j * depth + i));
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        sums[j][half] += (Ints<8>)_mm256_madd_epi16(_mm256_maddubs_epi16(rows[half], quad), ones);
      }
    }
  }
  unsigned reached = 0;
#pragma GCC unroll 8
  for (int cell = 0; cell < 2 * kQueries; ++cell) {
    const int j = cell / 2, half = cell % 2;
    const std::uint8_t* header = tile + half * sizeof(Floats<8>);
    const auto bounds =
        upper_bound(queries[j], __builtin_convertvector(sums[j][half] - queries[j].offset, Floats<8>),
                    load<Floats<8>>(header + offsetof(Header, scales)),
                    load<Floats<8>>(header + offsetof(Header, errors)),
                    load<Floats<8>>(header + offsetof(Header, lengths)));
    reached |= _mm256_movemask_ps(_mm256_cmp_ps(bounds, _mm256_set1_ps(thresholds[j]), _CMP_NLT_UQ))
               << 8 * half;
  }
  return reached;
}

template <int kQueries>
SLEMPOSE_AVX512 unsigned reach_on_avx512(const std::uint8_t* tile, Index depth, const std::int8_t* bytes,
                                         const ByteFilter::Query* queries, const float* thresholds) {
  // A lone query takes several sums, since each product waits for the one before it.
  constexpr int kSums = kQueries == 1 ? kParts / kQuad : 1;
  __m512i sums[kQueries][kSums] = {};
  const std::uint8_t* columns = tile + sizeof(Header);
  for (Index i = 0; i < depth;) {
#pragma GCC unroll 4
    for (int k = 0; k < kSums; ++k, i += kQuad, columns += kStep) {
      if (kQueries == 1) __builtin_prefetch(reinterpret_cast<const void*>(std::uintptr_t(columns) + kAhead));
      const __m512i rows = load<__m512i>(columns);
#pragma GCC unroll 12
      for (int j = 0; j < kQueries; ++j) {
        const __m512i quad = _mm512_set1_epi32(load<std::int32_t>(bytes + j * depth + i));
        sums[j][k] = _mm512_dpbusd_epi32(sums[j][k], rows, quad);
      }
    }
  }
  using V = Floats<kByteTileRows>;
  unsigned reached = 0;
#pragma GCC unroll 12
  for (int j = 0; j < kQueries; ++j) {
    Ints<kByteTileRows> sum = (Ints<kByteTileRows>)sums[j][0] - queries[j].offset;
    for (int k = 1; k < kSums; ++k) sum += (Ints<kByteTileRows>)sums[j][k];
    const V bounds =
        upper_bound(queries[j], __builtin_convertvector(sum, V), load<V>(tile + offsetof(Header, scales)),
                    load<V>(tile + offsetof(Header, errors)), load<V>(tile + offsetof(Header, lengths)));
    reached |= _mm512_cmp_ps_mask(bounds, _mm512_set1_ps(thresholds[j]), _CMP_NLT_UQ);
  }
  return reached;
}
#endif

}  // namespace

Index byte_tile_size(Index width) {
  require(width > 0 && width <= kMaxByteWidth, "these rows are too wide for eight-bit copies");
  return sizeof(Header) + kByteTileRows * padded(width);
}

void make_byte_copies(const StoredRows& stored, View2<std::uint8_t> tiles) {
  require(stored.precision != Precision::kDouble, "stored vectors must be float32 or float16");
  require(tiles.shape[1] == byte_tile_size(stored.width) && tiles.shape[0] * kByteTileRows <= stored.count,
          "the eight-bit copies do not match the stored rows");
  const Index depth = padded(stored.width);
  parallel_ranges(tiles.shape[0], 64, [&](Index first, Index end) {
    std::vector<float> values(depth);
    std::vector<std::int8_t> bytes(depth);
    for (Index tile = first; tile < end; ++tile) {
      Header header;
      for (Index row = 0; row < kByteTileRows; ++row) {
        read_row(stored, tile * kByteTileRows + row, values.data());
        const auto rounding = round_to_bytes(values.data(), depth, kRowLimit, bytes.data());
        header.scales[row] = rounding.scale;
        header.errors[row] = rounding.error;
        header.lengths[row] = rounding.length;
        std::uint8_t* target = tiles[tile].data + sizeof(Header) + row * kQuad;
        for (const std::int8_t *quad = bytes.data(), *stop = quad + depth; quad < stop; quad += kQuad) {
          store(target, load<std::uint32_t>(quad) ^ kRowZero * 0x01010101u);
          target += kStep;
        }
      }
      store(tiles[tile].data, header);
    }
  });
}

ByteFilter::ByteFilter(View2<const float> queries, View2<const std::uint8_t> tiles)
    : tiles_(tiles), depth_(padded(queries.shape[1])), bytes_(queries.shape[0] * depth_) {
  require(tiles.shape[1] == byte_tile_size(queries.shape[1]),
          "the eight-bit copies do not match the queries");
  std::vector<float> values(depth_);
  for (Index j = 0; j < queries.shape[0]; ++j) {
    std::copy(queries[j].begin(), queries[j].end(), values.begin());
    std::int8_t* bytes = &bytes_[j * depth_];
    const auto [scale, error, length] = round_to_bytes(values.data(), depth_, kQueryLimit, bytes);
    queries_.push_back({scale, error, length, kRowZero * std::accumulate(bytes, bytes + depth_, 0)});
  }
}

unsigned ByteFilter::may_reach(Index tile, const float* thresholds) const {
  const std::uint8_t* data = tiles_[tile].data;
  const Index count = queries_.size();
  unsigned reached = 0;
  Index j = 0;
#if defined(__x86_64__)
  const auto in_groups = [&](Index size, auto reach) {
    for (; j + size <= count; j += size)
      reached |= reach(data, depth_, &bytes_[j * depth_], &queries_[j], thresholds + j);
  };
  if (widest_lanes() == kWideLanes) {
    in_groups(12, reach_on_avx512<12>);
    in_groups(1, reach_on_avx512<1>);
  } else if (widest_lanes() == 8) {
    in_groups(4, reach_on_avx2<4>);
    in_groups(1, reach_on_avx2<1>);
  }
#endif
  for (; j < count; ++j)
    reached |= reach_plainly(data, depth_, &bytes_[j * depth_], queries_[j], thresholds[j]);
  return reached;
}

}  // namespace slempose
