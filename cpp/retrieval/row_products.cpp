#include "retrieval/row_products.hpp"

#include <algorithm>
#include <cstdint>

#include "base/simd.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace slempose {
namespace {

// A tile of 6 rows by 16 queries fills AVX2's registers; a panel of that depth fills half of L1.
constexpr Index kTileRows = 6, kDepth = 256;
// Rows a power of two apart would compete for the same cache sets.
constexpr Index kPitch = kDepth + 16;
constexpr Index kLineBytes = 64;
static_assert(kBlockRows % kTileRows == 0 && kBlockRows % kStreams == 0);

using Half = std::uint16_t;

SLEMPOSE_INLINE inline float widened(float value) { return value; }

SLEMPOSE_INLINE inline float widened(Half value) {
  // The product moves the exponent's bias from 15 to 127, subnormal numbers included.
  const std::uint32_t bits = (value & 0x8000u) << 16 | (value & 0x7fffu) << 13;
  return load<float>(&bits) * 0x1p112f;
}

template <class V>
SLEMPOSE_INLINE inline void widen(const float* source, V& target) {
  target = load<V>(source);
}

SLEMPOSE_INLINE inline void widen(const Half* source, Floats<4>& target) {
  target = Floats<4>{widened(source[0]), widened(source[1]), widened(source[2]), widened(source[3])};
}

#if defined(__x86_64__)
// Its target lets it be inlined only once its caller is inside the AVX2 wrapper, so that is not forced.
SLEMPOSE_AVX2 inline void widen(const Half* source, Floats<8>& target) {
  target = _mm256_cvtph_ps(load<__m128i>(source));
}
#endif

template <class T>
void copy_widened(const T* source, Index count, float* target) {
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    Index i = 0;
    for (Floats<lanes> values; i + lanes <= count; i += lanes) {
      widen(source + i, values);
      store(target + i, values);
    }
    for (; i < count; ++i) target[i] = widened(source[i]);
  });
}

template <Pairing kPairing, class V>
SLEMPOSE_INLINE inline V pair(V a, V b) {
  return kPairing == Pairing::kProduct ? a * b : minimum(a, b);
}

/// One query's sums with kStreams rows.
template <Pairing kPairing, int kLanes, class T>
SLEMPOSE_INLINE inline void row_sums(const float* query, const T* const* rows, Index width, float* sums) {
  using V = Floats<kLanes>;
  // With AVX2, each stream takes a whole cache line at its turn.
  constexpr Index kParts = kLineBytes / sizeof(T) / kMaxLanes;
  V totals[kStreams][kParts] = {}, values;
  Index i = 0;
  for (; i + kParts * kLanes <= width; i += kParts * kLanes) {
    for (Index r = 0; r < kStreams; ++r) {
      for (Index part = 0; part < kParts; ++part) {
        widen(rows[r] + i + part * kLanes, values);
        totals[r][part] += pair<kPairing>(load<V>(query + i + part * kLanes), values);
      }
    }
  }
  for (Index r = 0; r < kStreams; ++r) {
    for (Index part = 1; part < kParts; ++part) totals[r][0] += totals[r][part];
    sums[r] = horizontal_sum(totals[r][0]);
  }
  for (; i < width; ++i) {
    for (Index r = 0; r < kStreams; ++r) sums[r] += pair<kPairing>(query[i], widened(rows[r][i]));
  }
}

/// Adds the sums of kTileRows rows with 2 * kLanes queries to `out`.
template <Pairing kPairing, int kLanes>
SLEMPOSE_INLINE inline void add_tile(const float* rows, const float* panel, Index depth, float* out,
                                     Index stride) {
  using V = Floats<kLanes>;
  V low[kTileRows] = {}, high[kTileRows] = {};
#pragma GCC unroll 4
  for (Index i = 0; i < depth; ++i) {
    const V first = load<V>(panel + i * kPanel), second = load<V>(panel + i * kPanel + kLanes);
    for (Index r = 0; r < kTileRows; ++r) {
      // Arithmetic on the scalar itself compiles to one broadcast from memory; `broadcast` here does not.
      const V value = rows[r * kPitch + i] - V{};
      low[r] += pair<kPairing>(value, first);
      high[r] += pair<kPairing>(value, second);
    }
  }
#pragma GCC unroll 6
  for (Index r = 0; r < kTileRows; ++r) {
    float* target = out + r * stride;
    store(target, load<V>(target) + low[r]);
    store(target + kLanes, load<V>(target + kLanes) + high[r]);
  }
}

/// The first element that starts a cache line.
template <class T>
T* aligned(T* start) {
  return start + (-reinterpret_cast<std::uintptr_t>(start) % kLineBytes) / sizeof(T);
}

template <class Work>
void with_values(const StoredRows& stored, Work work) {
  if (stored.precision == Precision::kHalf) return work(static_cast<const Half*>(stored.data));
  work(static_cast<const float*>(stored.data));
}

}  // namespace

void read_row(const StoredRows& stored, Index row, float* target) {
  with_values(stored, [&](auto* data) { copy_widened(data + row * stored.width, stored.width, target); });
}

RowProducts::RowProducts(View2<const float> queries, StoredRows stored, Pairing pairing)
    : queries_(queries), stored_(stored), pairing_(pairing), stride_(queries.shape[0]) {
  require(queries.shape[1] == stored.width, "queries and stored rows differ in width");
  if (stride_ <= kFewQueries) return;
  stride_ = (stride_ + kPanel - 1) / kPanel * kPanel;
  panels_.resize(stride_ * stored.width + kLineBytes);
  const View3<float> panels{aligned(panels_.data()), {stride_ / kPanel, stored.width, kPanel}};
  for (Index query = 0; query < queries.shape[0]; ++query) {
    for (Index i = 0; i < stored.width; ++i) panels(query / kPanel, i, query % kPanel) = queries(query, i);
  }
}

void RowProducts::compute(View1<const Index> rows, float* out) const {
  with_values(stored_, [&](auto* data) {
    constexpr auto kProduct = Pairing::kProduct, kMinimum = Pairing::kMinimum;
    if (panels_.empty()) {
      pairing_ == kProduct ? stream<kProduct>(data, rows, out) : stream<kMinimum>(data, rows, out);
    } else {
      pairing_ == kProduct ? multiply<kProduct>(data, rows, out) : multiply<kMinimum>(data, rows, out);
    }
  });
}

template <Pairing kPairing, class T>
void RowProducts::stream(const T* data, View1<const Index> rows, float* out) const {
  // Memory delivers several long sequential reads faster than one, so each stream walks its own run of rows.
  const Index run = (rows.size() + kStreams - 1) / kStreams, width = stored_.width;
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    for (Index step = 0; step < run; ++step) {
      const T* current[kStreams];
      for (Index r = 0; r < kStreams; ++r) {
        current[r] = data + rows[std::min(r * run + step, rows.size() - 1)] * width;
      }
      for (Index query = 0; query < stride_; ++query) {
        float sums[kStreams];
        row_sums<kPairing, lanes>(queries_.data + query * width, current, width, sums);
        for (Index r = 0; r < kStreams; ++r) out[(r * run + step) * stride_ + query] = sums[r];
      }
    }
  });
}

template <Pairing kPairing, class T>
void RowProducts::multiply(const T* data, View1<const Index> rows, float* out) const {
  thread_local std::vector<float> buffer(kBlockRows * kPitch + kLineBytes);
  float* const block = aligned(buffer.data());
  const Index stride = stride_;
  std::fill_n(out, kBlockRows * stride, 0.0f);
  for (Index column = 0; column < stored_.width; column += kDepth) {
    const Index depth = std::min(kDepth, stored_.width - column);
    for (Index i = 0; i < rows.size(); ++i) {
      copy_widened(data + rows[i] * stored_.width + column, depth, block + i * kPitch);
    }
    for (Index query = 0; query < stride; query += kPanel) {
      const float* panel = aligned(panels_.data()) + query * stored_.width + column * kPanel;
      dispatch([&](auto lanes) SLEMPOSE_INLINE {
        for (Index i = 0; i < rows.size(); i += kTileRows) {
          for (Index part = 0; part < kPanel; part += 2 * lanes) {
            add_tile<kPairing, lanes>(block + i * kPitch, panel + part, depth,
                                      out + i * stride + query + part, stride);
          }
        }
      });
    }
  }
}

}  // namespace slempose
