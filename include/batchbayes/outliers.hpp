#pragma once

#include <string>
#include <vector>

#include <batchbayes/scorer.hpp>

namespace batchbayes {

struct OutlierScore {
  std::string name;  ///< max_proba, log_density, mahalanobis or relative_mahalanobis.
  /// The chance that an outlier looks more outlying than an ordinary row; ties count half.
  double auroc;
};

/// How well each of a model's scores tells outlying rows from ordinary ones. It keeps every row's
/// scores.
class OutlierEvaluation {
 public:
  explicit OutlierEvaluation(const Model& model);

  /// What `add` needs: the log posteriors, and each score that the model has.
  [[nodiscard]] const Outputs& outputs() const { return outputs_; }

  template <Real T>
  void add(const Predictions<T>& predictions, bool are_outliers, const WeightView& weights = {});
  [[nodiscard]] Index outlier_rows() const { return outlier_rows_; }
  /// Each area is NaN unless there are rows of both kinds.
  [[nodiscard]] std::vector<OutlierScore> scores();

 private:
  struct Entry {
    double score;   ///< Higher is more outlying.
    double weight;  ///< Negative for an ordinary row.
  };

  Index classes_;
  Outputs outputs_;
  Index outlier_rows_ = 0;
  std::vector<std::vector<Entry>> entries_;
};

}  // namespace batchbayes
