#include "retrieval/local/asmk.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "retrieval/local/signs.hpp"

namespace slempose {
namespace {

using Residual = std::array<float, kResidualLength>;

/// Calls add(feature, sum) for each of `features`, with one sum for all those of a word.
template <class Add>
Aggregate aggregate_with(View1<const std::uint16_t> words, std::vector<Index> features, Add add) {
  std::stable_sort(features.begin(), features.end(), [&](Index a, Index b) { return words[a] < words[b]; });
  Aggregate result;
  for (auto next = features.begin(); next != features.end();) {
    const auto word = words[*next];
    Residual sum{};
    for (; next != features.end() && words[*next] == word; ++next) add(*next, sum);
    result.words.push_back(word);
    for (Index byte = 0; byte < kCodeBytes; ++byte) {
      int bits = 0;
      for (int bit = 0; bit < 8; ++bit) bits |= (sum[8 * byte + bit] > 0) << bit;
      result.codes.push_back(bits);
    }
  }
  return result;
}

Aggregate aggregate_stored(View1<const std::uint16_t> words, View1<const std::uint8_t> lengths,
                           View2<const std::uint8_t> signs) {
  std::vector<Index> used;
  for (Index feature = 0; feature < words.size(); ++feature) {
    if (lengths[feature] > 0) used.push_back(feature);
  }
  return aggregate_with(words, std::move(used), [&](Index feature, Residual& sum) {
    const float length = lengths[feature];
    for (Index byte = 0; byte < kCodeBytes; ++byte) {
      const auto& eight = kSignsOfByte[signs(feature, byte)];
      for (int bit = 0; bit < 8; ++bit) sum[8 * byte + bit] += length * eight[bit];
    }
  });
}

}  // namespace

Aggregate aggregate(View1<const std::uint16_t> words, View2<const float> residuals) {
  require(residuals.shape == std::array{words.size(), kResidualLength}, "each word needs 128 values");
  std::vector<Index> features(words.size());
  std::iota(features.begin(), features.end(), 0);
  return aggregate_with(words, std::move(features), [&](Index feature, Residual& sum) {
    for (Index i = 0; i < kResidualLength; ++i) sum[i] += residuals(feature, i);
  });
}

void invert(View2<const std::uint16_t> words, View2<const std::uint8_t> lengths,
            View3<const std::uint8_t> signs, NewInvertedFile file) {
  const auto [count, places] = words.shape;
  require(lengths.shape == words.shape && signs.shape == std::array{count, places, kCodeBytes},
          "words, lengths and signs must be of the same features");
  require(count <= file.word_counts.size() && count <= 1 << 16 && places < 1 << 16 &&
              words.size() <= file.pictures.size() &&
              file.codes.shape == std::array{file.pictures.size(), kCodeBytes},
          "the inverted file is too small");
  require(file.starts.size() > 0 && all_within(words, 0, file.starts.size() - 1), "a word is unknown");

  std::vector<Aggregate> pictures(count);
  parallel_for(count, [&](Index i) { pictures[i] = aggregate_stored(words[i], lengths[i], signs[i]); });

  std::fill(file.starts.begin(), file.starts.end(), 0);
  for (const auto& picture : pictures) {
    for (auto word : picture.words) ++file.starts[word + 1];
  }
  std::partial_sum(file.starts.begin(), file.starts.end(), file.starts.begin());
  std::vector<std::uint32_t> ends(file.starts.begin(), file.starts.end());
  for (Index i = 0; i < count; ++i) {
    const auto& [own_words, codes] = pictures[i];
    file.word_counts[i] = own_words.size();
    for (std::size_t k = 0; k < own_words.size(); ++k) {
      const auto posting = ends[own_words[k]]++;
      file.pictures[posting] = i;
      std::copy_n(&codes[k * kCodeBytes], kCodeBytes, file.codes[posting].data);
    }
  }
}

void asmk_scores(const InvertedFile& file, View1<const std::uint16_t> words, View2<const std::uint8_t> codes,
                 View1<const float> weights, View1<float> scores) {
  require(codes.shape == std::array{words.size(), kCodeBytes}, "each word needs a code of 16 bytes");
  require(weights.size() == kResidualLength + 1, "each Hamming distance needs a weight");
  require(file.codes.shape == std::array{file.pictures.size(), kCodeBytes} &&
              scores.size() == file.word_counts.size(),
          "the inverted file's parts do not fit each other");
  require(all_within(words, 0, file.starts.size() - 1), "a word is unknown");

  std::fill(scores.begin(), scores.end(), 0.0f);
  dispatch([&](auto) SLEMPOSE_INLINE {
    for (Index k = 0; k < words.size(); ++k) {
      const Index first = file.starts[words[k]], end = file.starts[words[k] + 1];
      require(end <= file.pictures.size(), "a word's postings lie outside the inverted file");
      const std::uint8_t* code = codes[k].data;
      for (Index posting = first; posting < end; ++posting) {
        const Index picture = file.pictures[posting];
        require(picture < scores.size(), "a posting names an unknown picture");
        scores[picture] += weights[hamming_distance(code, file.codes.data + posting * kCodeBytes)];
      }
    }
  });
  for (Index i = 0; i < scores.size(); ++i) {
    scores[i] /= std::sqrt(std::max<float>(1, words.size() * file.word_counts[i]));
  }
}

}  // namespace slempose
