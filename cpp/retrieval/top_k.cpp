#include "retrieval/top_k.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <vector>

#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "retrieval/byte_copies.hpp"

namespace slempose {
namespace {

// Values multiplied by one task, per query: enough to hide the cost of handing it out.
constexpr Index kTaskValues = 1 << 20;

struct Match {
  float score;
  Index row;
};

bool better(const Match& a, const Match& b) { return a.score != b.score ? a.score > b.score : a.row < b.row; }

/// The best k matches of one query. The order is total, so the order of arrival does not matter.
class Leaders {
 public:
  explicit Leaders(Index k) : k_(k) {}

  /// No score below this can enter.
  float threshold() const { return full() ? heap_.front().score : std::numeric_limits<float>::lowest(); }

  void offer(Match match) {
    if (!(match.score >= threshold())) return;
    if (full()) {
      if (!better(match, heap_.front())) return;
      std::pop_heap(heap_.begin(), heap_.end(), better);
      heap_.pop_back();
    }
    heap_.push_back(match);
    std::push_heap(heap_.begin(), heap_.end(), better);
  }

  void write(View1<std::int64_t> rows, View1<float> scores) {
    std::sort_heap(heap_.begin(), heap_.end(), better);
    heap_.resize(k_, {kForbidden, -1});
    for (Index i = 0; i < k_; ++i) {
      rows[i] = heap_[i].row;
      scores[i] = heap_[i].score;
    }
  }

 private:
  bool full() const { return static_cast<Index>(heap_.size()) == k_; }

  Index k_;
  std::vector<Match> heap_;
};

/// Calls visit(rows, scores) for blocks of the live rows among `count` runs of `length` rows. Run i starts at
/// start_of(i); negative starts, and rows past the end, are skipped.
template <class StartOf, class Visit>
void score_blocks(const Collection& collection, const Scorer& scorer, Index count, Index length,
                  StartOf start_of, Visit visit) {
  std::vector<float> scores;
  Index block[kBlockRows];
  for (Index next = 0; next < count;) {
    Index size = 0;
    for (; size + length <= kBlockRows && next < count; ++next) {
      const Index start = start_of(next);
      if (start < 0) continue;
      for (Index row = start, stop = std::min(start + length, collection.live.size()); row < stop; ++row) {
        block[size] = row;
        size += collection.live[row] != 0;
      }
    }
    const View1<const Index> rows{block, {size}};
    scorer.score(rows, scores);
    visit(rows, scores.data());
  }
}

bool any_reaches(const float* scores, const std::vector<float>& thresholds) {
  return dispatch([&](auto) SLEMPOSE_INLINE {
    int reached = 0;
    for (std::size_t j = 0; j < thresholds.size(); ++j) reached |= scores[j] >= thresholds[j];
    return reached != 0;
  });
}

/// Dismisses most blocks of a lone query at once: memory lies idle while rows are looked at one by one.
bool all_below(View1<const float> scores, float threshold) {
  int reached = 0;
  for (const float score : scores) reached |= score >= threshold;
  return reached == 0;
}

void check(const Collection& collection, const Queries& queries, const Ranking& ranking) {
  check_shapes(collection, queries);
  require(ranking.rows.shape == ranking.scores.shape && ranking.rows.shape[0] == queries.vectors.shape[0],
          "the ranking must have one row per query");
  require(ranking.rows.shape[1] > 0, "k must be at least 1");
}

template <class T>
View2<T> only_row(View2<T> matrix, Index row) {
  return {matrix.data + row * matrix.shape[1], {1, matrix.shape[1]}};
}

/// Up to a panel of queries. A row is scored for all of them if it may matter to one.
class FilteredPanel {
 public:
  FilteredPanel(const Collection& collection, View2<const float> queries,
                View2<const std::uint8_t> byte_copies, Leaders* leaders)
      : collection_(collection),
        scorer_(collection, {queries, {}}),
        filter_(queries, byte_copies),
        count_(queries.shape[0]),
        tiles_(byte_copies.shape[0]),
        leaders_(leaders) {}

  /// `first` starts a tile. Threads may scan different rows at once.
  void scan(Index first, Index end) {
    const auto rows = survivors(first, end);
    const auto visit = [&](View1<const Index> block, const float* scores) {
      const std::lock_guard lock(mutex_);
      for (Index i = 0; i < block.size(); ++i, scores += scorer_.stride()) {
        for (Index j = 0; j < count_; ++j) leaders_[j].offer({scores[j], block[i]});
      }
    };
    score_blocks(collection_, scorer_, rows.size(), 1, [&](Index i) { return rows[i]; }, visit);
  }

 private:
  std::vector<Index> survivors(Index first, Index end) {
    float thresholds[kPanel];
    {
      const std::lock_guard lock(mutex_);
      for (Index j = 0; j < count_; ++j) thresholds[j] = leaders_[j].threshold();
    }
    std::vector<Index> rows;
    for (Index start = first; start < end; start += kByteTileRows) {
      const Index tile = start / kByteTileRows, size = std::min(kByteTileRows, end - start);
      const std::uint8_t* live = &collection_.live[start];
      if (std::none_of(live, live + size, [](std::uint8_t flag) { return flag; })) continue;
      const unsigned reached = tile < tiles_ ? filter_.may_reach(tile, thresholds) : ~0u;
      for (Index i = 0; reached != 0 && i < size; ++i) {
        if (reached >> i & 1) rows.push_back(start + i);
      }
    }
    return rows;
  }

  const Collection& collection_;
  const Scorer scorer_;
  const ByteFilter filter_;
  const Index count_, tiles_;
  Leaders* const leaders_;
  std::mutex mutex_;
};

}  // namespace

void top_k(const Collection& collection, const Queries& queries, Ranking ranking) {
  check(collection, queries, ranking);
  const Index count = queries.vectors.shape[0], total = collection.vectors.count;
  const Index width = std::max<Index>(1, collection.vectors.width + collection.terms.width);
  const Index task_rows = kBlockRows * std::max<Index>(1, kTaskValues / (kBlockRows * width));
  const Scorer scorer(collection, queries);
  std::vector<Leaders> leaders(count, Leaders(ranking.rows.shape[1]));
  std::mutex mutex;

  parallel_ranges(total, task_rows, [&](Index first, Index end) {
    // A stale threshold is only ever too low, so most rows are dismissed without the lock.
    std::vector<float> thresholds(count, kForbidden);
    const auto visit = [&](View1<const Index> rows, const float* scores) {
      if (count == 1 && all_below({scores, rows.shape}, thresholds[0])) return;
      for (Index i = 0; i < rows.size(); ++i, scores += scorer.stride()) {
        if (!any_reaches(scores, thresholds)) continue;
        const std::lock_guard lock(mutex);
        for (Index j = 0; j < count; ++j) {
          if (scores[j] < thresholds[j]) continue;
          leaders[j].offer({scores[j], rows[i]});
          thresholds[j] = leaders[j].threshold();
        }
      }
    };
    // Each block takes up every stream where the last left it, so the hardware keeps prefetching.
    const Index blocks = (end - first + kBlockRows - 1) / kBlockRows;
    constexpr Index kRun = kBlockRows / kStreams;
    const auto start_of = [&](Index i) { return first + (i % kStreams * blocks + i / kStreams) * kRun; };
    score_blocks(collection, scorer, blocks * kStreams, kRun, start_of, visit);
  });
  for (Index j = 0; j < count; ++j) leaders[j].write(ranking.rows[j], ranking.scores[j]);
}

void top_k_filtered(const Collection& collection, const Queries& queries,
                    View2<const std::uint8_t> byte_copies, Ranking ranking) {
  check(collection, queries, ranking);
  require(collection.terms.width == 0, "eight-bit copies bound only plain products");
  const Index count = queries.vectors.shape[0], width = collection.vectors.width;
  std::vector<Leaders> leaders(count, Leaders(ranking.rows.shape[1]));
  std::deque<FilteredPanel> panels;
  for (Index first = 0, size; first < count; first += size) {
    // A last panel of only a few queries would be rounded otherwise than in `top_k`.
    const Index left = count - first;
    size = left <= kPanel ? left : left - kPanel > kFewQueries ? kPanel : kPanel / 2;
    panels.emplace_back(collection, View2<const float>{queries.vectors[first].data, {size, width}},
                        byte_copies, &leaders[first]);
  }
  // A task's copies stay in the second-level cache while the panels take turns.
  const Index task_tiles = std::max<Index>(1, kTaskValues / 4 / byte_tile_size(width));
  parallel_ranges(collection.vectors.count, task_tiles * kByteTileRows, [&](Index first, Index end) {
    for (auto& panel : panels) panel.scan(first, end);
  });
  for (Index j = 0; j < count; ++j) leaders[j].write(ranking.rows[j], ranking.scores[j]);
}

void top_k_among(const Collection& collection, const Queries& queries, View2<const std::int64_t> candidates,
                 Ranking ranking) {
  check(collection, queries, ranking);
  require(candidates.shape[0] == queries.vectors.shape[0], "there must be one row of candidates per query");
  for (const auto row : candidates)
    require(row < collection.vectors.count, "a candidate is not a stored row");

  parallel_for(candidates.shape[0], [&](Index j) {
    const auto terms = collection.terms.width > 0 ? only_row(queries.terms, j) : View2<const double>{};
    const Scorer scorer(collection, {only_row(queries.vectors, j), terms});
    Leaders leaders(ranking.rows.shape[1]);
    const auto visit = [&](View1<const Index> rows, const float* scores) {
      for (Index i = 0; i < rows.size(); ++i) leaders.offer({scores[i], rows[i]});
    };
    const auto start_of = [&](Index i) { return candidates(j, i); };
    score_blocks(collection, scorer, candidates.shape[1], 1, start_of, visit);
    leaders.write(ranking.rows[j], ranking.scores[j]);
  });
}

}  // namespace slempose
