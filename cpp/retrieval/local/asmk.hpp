// The aggregated selective match kernel, on binary codes, and its inverted file.
// Tolias, Avrithis and Jégou, ICCV 2013.
#pragma once

#include <cstdint>
#include <vector>

#include "base/view.hpp"

namespace slempose {

/// A picture's distinct words, ascending, each with the signs of the sum of its residuals.
struct Aggregate {
  std::vector<std::uint16_t> words;
  std::vector<std::uint8_t> codes;  ///< 16 bytes a word.
};

/// `residuals` is (features, 128).
Aggregate aggregate(View1<const std::uint16_t> words, View2<const float> residuals);

/// For each word, the pictures that have it, ascending, and their codes.
template <class Word, class Start, class Byte>
struct InvertedFileOf {
  View1<Start> starts;      ///< (words + 1): word w's postings are from starts[w] up to starts[w + 1].
  View1<Word> word_counts;  ///< (pictures)
  View1<Word> pictures;     ///< (postings)
  View2<Byte> codes;        ///< (postings, 16)
};
using InvertedFile = InvertedFileOf<const std::uint16_t, const std::uint32_t, const std::uint8_t>;
using NewInvertedFile = InvertedFileOf<std::uint16_t, std::uint32_t, std::uint8_t>;

/// Aggregates stored features, whose residual is their length times their signs, and files the result.
/// `words` and `lengths` are (pictures, features), and a length of 0 marks an unused place. `file` needs room
/// for every feature.
void invert(View2<const std::uint16_t> words, View2<const std::uint8_t> lengths,
            View3<const std::uint8_t> signs, NewInvertedFile file);

/// For each picture, adds up `weights[d]` over the words that it shares with the query, where d is the
/// Hamming distance of the two codes, and divides by the square root of the two word counts' product. Reads
/// only the query's words. Throws std::invalid_argument if what it reads is impossible.
void asmk_scores(const InvertedFile& file, View1<const std::uint16_t> words, View2<const std::uint8_t> codes,
                 View1<const float> weights, View1<float> scores);

}  // namespace slempose
