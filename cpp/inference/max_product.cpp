#include "inference/backtracking.hpp"
#include "inference/dense.hpp"
#include "inference/max_plus.hpp"
#include "inference/propagation.hpp"

namespace slempose {

MaxProduct max_product(const DenseModel& model, View4<float> max_marginals) {
  const bool with_max_marginals = max_marginals.size() > 0;
  require(!with_max_marginals || max_marginals.shape == model.scores.shape,
          "max-marginals have the scores' shape");
  const Tree& tree = model.tree;
  MaxPlus algebra(model.scores);
  Propagation propagation(algebra, model,
                          with_max_marginals && !algebra.is_padded() ? max_marginals.data : nullptr);
  const auto belief = [&](int part) { return algebra.view(propagation.belief(part)); };

  const std::optional<DenseState> root = best_root(belief(tree.root()));
  if (!root) return {};
  std::vector<DenseState> states(tree.size(), *root);
  for (int part : tree.order()) {
    if (part != tree.root())
      states[part] = best_child(belief(part), model.edges[part], states[tree.parent(part)]);
  }

  if (with_max_marginals) {
    propagation.pass_down();
    for (int part = 0; part < tree.size(); ++part)
      algebra.unload(propagation.belief(part), max_marginals[part]);
  }
  return {{model.score(states), states}, model.offset + propagation.offset()};
}

}  // namespace slempose
