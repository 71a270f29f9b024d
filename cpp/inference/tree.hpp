// The shape of a tree model: which part hangs from which.
#pragma once

#include <utility>
#include <vector>

#include "base/view.hpp"

namespace slempose {

class Tree {
 public:
  /// `parents[i]` is part i's parent, and -1 marks the root. Throws unless they form one tree.
  explicit Tree(std::vector<int> parents) : parents_(std::move(parents)), children_(parents_.size()) {
    for (int part = 0; part < size(); ++part) {
      require(parents_[part] >= -1 && parents_[part] < size(), "a parent is not one of the parts");
      (parents_[part] < 0 ? order_ : children_[parents_[part]]).push_back(part);
    }
    require(order_.size() == 1, "a tree has exactly one root");
    for (std::size_t i = 0; i < order_.size(); ++i) {
      for (int child : children_[order_[i]]) order_.push_back(child);
    }
    require(order_.size() == parents_.size(), "the parents form a cycle");
  }

  int size() const { return static_cast<int>(parents_.size()); }
  int root() const { return order_.front(); }
  int parent(int part) const { return parents_[part]; }
  const std::vector<int>& children(int part) const { return children_[part]; }

  /// Every part, parents before their children.
  const std::vector<int>& order() const { return order_; }

 private:
  std::vector<int> parents_;
  std::vector<std::vector<int>> children_;
  std::vector<int> order_;
};

}  // namespace slempose
