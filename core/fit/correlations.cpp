// Correlation normalisation, as in FeCAM (Goswami, Liu, Twardowski and van de Weijer, 2023). There
// the variances become 1. Their mean gives the same nearest class, and posteriors that are not
// flat.
#include <algorithm>

#include "core/fit/estimation.hpp"

namespace batchbayes::detail {

void keep_correlations(ModelData& model) {
  const Index features = model.feature_count();
  const auto used =
      std::ranges::count_if(model.variances, [](double variance) { return variance > 0; });
  const double common = sum_of(model.variances) / static_cast<double>(used);
  for (Index index = 0; index < std::ssize(model.whitening); ++index) {
    const auto variances = std::span(model.variances).subspan(index * features, features);
    std::vector<double> ratios(variances.begin(), variances.end());
    multiply(ratios, 1 / common);
    const std::vector<double> scales = deviations(ratios);
    for (Index j = 0; j < features; ++j) {
      if (variances[j] == 0) continue;
      variances[j] = common;
      if (model.is_low_rank(index)) {
        model.low_rank[index].noise[j] /= ratios[j];
      } else {
        scale_columns(std::span(model.whitening[index]).subspan(packed_size(j), j + 1),
                      std::span(scales).first(j + 1));
      }
    }
  }
}

}  // namespace batchbayes::detail
