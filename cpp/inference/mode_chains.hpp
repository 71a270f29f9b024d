// Exact max-product in a mixture of chains, each with its own filters, springs and search windows.
// Sapp and Taskar, "MODEC: multimodal decomposable models for human pose estimation", CVPR 2013.
//
// With part i of mode z on cell y_i, and k(d) = stiffness * (d - rest)^2 summed over both axes:
//
//   score = sum over templates t of filter_zt . patch_t(y_part(t))
//           - sum over i of anchor_zi(y_i) - sum over i > 0 of link_zi(y_i - y_(i-1))
//
// Windows hold about a hundred cells, so messages are found by direct search along each axis.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

struct ModeChains {
  View<const float, 5> filters;         ///< (modes, templates, side, side, channels)
  View2<const std::int32_t> templates;  ///< (templates, 2): the part that it is centred on, and its map.
  View1<const std::int32_t> dilations;  ///< (maps): cells between the taps of filters on each map.
  View3<const std::int32_t> windows;    ///< (modes, parts, 4): left, top, columns, rows.
  View4<const float> stiffness;         ///< (modes, parts, 2, 2): anchor then link; x then y.
  View4<const float> rest;              ///< Likewise. The first part's link is ignored.
};

struct ChainLayouts {
  View2<float> scores;        ///< (levels, modes searched)
  View4<std::int32_t> cells;  ///< (levels, modes searched, parts, 2): x, y. Ties go to the first cell.
  /// Likewise: the peak of a parabola through each part's max-marginals, from -0.5 to 0.5 cells away.
  View4<float> shifts;
};

/// The best layout of each listed mode on each level of `maps` (levels, maps, rows, cols, channels).
/// `bonus` is (levels, parts, rows, cols) and is added to the parts' scores; with no levels, nothing is.
/// Throws std::invalid_argument if shapes do not fit, or a window leaves the map.
void best_layouts(const ModeChains& chains, View<const float, 5> maps, View1<const std::int32_t> modes,
                  View4<const float> bonus, ChainLayouts out);

/// The patches (templates, side, side, channels) that the filters meet when the parts are on `cells`
/// (parts, 2) of one level's `maps`.
void layout_patches(View2<const std::int32_t> templates, View1<const std::int32_t> dilations,
                    View4<const float> maps, View2<const std::int32_t> cells, View4<float> patches);

}  // namespace slempose
