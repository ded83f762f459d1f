#pragma once

#include <memory>
#include <vector>

#include <batchbayes/array.hpp>
#include <batchbayes/execution.hpp>
#include <batchbayes/model.hpp>

namespace batchbayes {

/// The directions that maximise between-class over within-class variance, the best first. Each has
/// unit within-class variance, and is signed so that its largest standardised coefficient is
/// positive.
struct FisherProjection {
  std::vector<double> centre;      ///< The class means, averaged by their priors.
  std::vector<double> directions;  ///< Components x features.
  std::vector<double>
      variance_explained;  ///< Each component's share of the between-class variance.

  [[nodiscard]] Index components() const {
    return centre.empty() ? 0 : std::ssize(directions) / std::ssize(centre);
  }
};

/// Of an LDA model. By default all components are given: at most one fewer than the classes.
FisherProjection fisher_projection(const Model& model, Index components = 0);

/// A projection prepared for a backend. It works in float64, and threads may share it.
class Projector {
 public:
  explicit Projector(const Model& model, Index components = 0, Execution execution = {});
  /// Onto any directions: directions . (x - centre), of rows scaled to unit length if that is set.
  Projector(FisherProjection projection, bool unit_length, Execution execution = {});
  Projector(Projector&& other) noexcept;
  Projector& operator=(Projector&& other) noexcept;
  ~Projector();

  [[nodiscard]] const FisherProjection& projection() const;
  /// Rows x components.
  [[nodiscard]] Array<double> project(const MatrixView& x) const;
  [[nodiscard]] Backend backend_for(const MatrixView& x) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace batchbayes
