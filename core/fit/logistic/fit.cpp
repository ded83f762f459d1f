#include "core/fit/logistic/fit.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

#include "core/base/job_context.hpp"
#include "core/base/say.hpp"
#include "core/fit/logistic/problem.hpp"
#include "core/fit/logistic/training_set.hpp"
#include "core/fit/row_query.hpp"

namespace batchbayes::detail {
namespace {

using Eigen::MatrixXd;

std::vector<double> class_multipliers(const ModelData& model) {
  const FitOptions& options = model.options;
  check_one_a_class(options.class_weights, "class_weights", model);
  if (!options.class_weights.empty()) return options.class_weights;
  const auto totals = as_vector(model.class_weights);
  const auto populated = static_cast<double>((totals.array() > 0).count());
  std::vector<double> multipliers;
  for (const double total : totals) {
    multipliers.push_back(options.balanced_classes && total > 0 ? totals.sum() / (populated * total)
                                                                : 1);
  }
  return multipliers;
}

/// What one Hessian costs, in passes for the gradient and in operations.
struct HessianCost {
  double passes;
  double operations;
  bool possible;

  HessianCost(Index rows, const LogisticProblem& problem, Index features) {
    constexpr Index most_parameters = 400;
    // Gathering and weighting a row costs about as much as this many more features would.
    constexpr double overhead = 30;
    const auto classes = static_cast<double>(problem.active_classes().size());
    const auto width = static_cast<double>(features);
    const double pairs = classes * (classes - 1) / 2;
    passes = pairs * (width + overhead) / (4 * classes + overhead / 2);
    operations = pairs * (width + overhead) * width * static_cast<double>(rows);
    possible = (std::ssize(problem.active_classes()) - 1) * (features + 1) <= most_parameters;
  }

  [[nodiscard]] bool suits_newton() const { return possible && (passes <= 3 || operations <= 1e8); }
  [[nodiscard]] bool suits_standard_errors() const {
    return possible && (passes <= 10 || operations <= 1e10);
  }
};

/// Of coefficients relative to the first class, in the features' own units.
void set_standard_errors(LogisticProblem& problem, const Eigen::VectorXd& point,
                         const Coordinates& coordinates, ModelData& model) {
  const Index width = problem.width();
  const Index free = point.size() - width;
  const Eigen::LLT<MatrixXd> information(problem.total_weight() *
                                         problem.loss_hessian(point).bottomRightCorner(free, free));
  if (information.info() != Eigen::Success) return;
  const MatrixXd covariance = information.solve(MatrixXd::Identity(free, free));

  // Row i says what parameter i adds to the uncentred intercept and to each coefficient.
  const Index features = model.feature_count();
  MatrixXd effects = MatrixXd::Zero(width, 1 + features);
  effects(0, 0) = 1;
  effects.bottomRightCorner(width - 1, features) =
      coordinates.to_features(RowMatrix::Identity(width - 1, width - 1));
  effects.col(0) -= effects.rightCols(features) * as_vector(model.centre);

  RowMatrix errors = RowMatrix::Zero(model.class_count(), 1 + features);
  for (Index a = 1; a < std::ssize(problem.active_classes()); ++a) {
    const MatrixXd own = covariance.block((a - 1) * width, (a - 1) * width, width, width);
    errors.row(problem.active_classes()[a]) =
        effects.cwiseProduct(own * effects).colwise().sum().cwiseSqrt();
  }
  if (errors.allFinite()) model.standard_errors = to_vector(errors);
}

void warn_of(const Evaluated& solution, ModelData& model) {
  const Convergence convergence = model.convergence.value();
  if (convergence.status == FitStatus::separated) {
    model.warn(about(Diagnostic::Topic::not_converged,
                     say("{} linearly separable, so no finite estimate exists and the fit has not "
                         "converged: its coefficients are arbitrarily large, and its posteriors "
                         "too sure; add a penalty such as [[l2=1]]",
                         solution.separates ? "the classes are" : "some classes or rows are")));
  } else if (convergence.status == FitStatus::not_converged) {
    model.warn(
        about(Diagnostic::Topic::not_converged,
              say("the fit has not converged after {} iterations, at a gradient of {:.2g}; raise "
                  "[[max_iterations]], or strengthen the penalty ([[l2]]) if the classes may be "
                  "separable",
                  convergence.iterations, solution.gradient.lpNorm<Eigen::Infinity>())));
  }
}

ModelData solve(const StatisticsData& statistics, const Answerer& ask, const FitOptions& options,
                const ComputeBackend& backend, const Execution& execution) {
  if (!statistics.moments.is_finite()) throw_statistics_overflow();
  ModelData model = start_model(statistics, options);
  model.schema.families.clear();
  const std::vector<double> multipliers = class_multipliers(model);
  const Eigen::ArrayXd totals = as_vector(model.class_weights).cwiseProduct(as_vector(multipliers));
  const Index active = (totals > 0).count();
  if (active < 2)
    throw FitError(
        "logistic regression needs two classes of positive weight; check the labels and weights");

  // With two classes, each row of the problem is half of the one vector that is penalised.
  const double l2 = active == 2 ? 2 * options.l2 : options.l2;
  // A row's curvature for a class is at most about 1 / K, and far less where classes are told
  // apart.
  const double curvature = 0.03 / static_cast<double>(active);
  const Coordinates coordinates(statistics, l2 / (curvature * totals.sum()), backend, model);
  const Answerer polled = [&](const RowQuery& query) {
    if (execution.poll) execution.poll();
    return ask(query);
  };
  LogisticProblem problem(polled, coordinates, model, multipliers, l2);
  const HessianCost cost(statistics.moments.rows(), problem, model.feature_count());

  Evaluated solution = problem.starting_point();
  if (!std::isfinite(solution.value))
    throw DataError("the log loss is not finite; check the rows for missing values");
  model.convergence = minimise(
      problem, solution, {cost.suits_newton(), l2 == 0, options.tolerance, options.max_iterations});
  warn_of(solution, model);
  if (l2 == 0 && model.convergence->status == FitStatus::converged &&
      cost.suits_standard_errors()) {
    set_standard_errors(problem, solution.point, coordinates, model);
  }

  // Only differences between classes matter. A penalty has settled the coefficients' own level.
  RowMatrix by_class = problem.by_class(solution.point);
  const Eigen::RowVectorXd level =
      l2 == 0 || active == 2 ? Eigen::RowVectorXd(by_class.row(0)) : by_class.colwise().mean();
  by_class.rowwise() -= level;
  problem.expand(as_vector(to_vector(by_class)), 0, model.coefficients, model.intercept);
  for (Index k = 0; k < model.class_count(); ++k) {
    if (totals[k] == 0) model.class_weights[k] = 0;
    model.priors[k] = totals[k] / totals.sum();
  }
  return model;
}

}  // namespace

Model fit_logistic(const BatchSource& source, bool batches_last, const Schema& schema,
                   const FitOptions& options, Execution& execution) {
  const JobContext context(execution);
  Model model = context.run([&] {
    TrainingSet rows(source, batches_last, schema, execution);
    report_kernels(execution, *rows.backend());
    RowSummer summer(rows.backend(), execution.batch_rows);
    const auto ask = [&](const RowQuery& query) {
      std::vector<double> sums;
      rows.for_each_batch([&](const LabelledBatch& batch, Index number) {
        if (number > 0 && execution.poll) execution.poll();
        summer.add(query, batch, number, sums);
      });
      return sums;
    };
    return Model(solve(rows.statistics().data(), ask, options, *rows.backend(), execution));
  });
  for (const Diagnostic& warning : model.data().diagnostics) warn(execution.on_warning, warning);
  return model;
}

Statistics logistic_statistics(const BatchSource& source, const Schema& schema,
                               Execution& execution) {
  return JobContext(execution).run(
      [&] { return std::move(TrainingSet(source, true, schema, execution).statistics()); });
}

Model fit_logistic(const StatisticsData& statistics, const Answerer& ask, const FitOptions& options,
                   const Execution& execution) {
  if (statistics.kind != ModelKind::lda && statistics.kind != ModelKind::gaussian_nb)
    throw UsageError(
        "these statistics cannot start a logistic regression; gather them for logistic");
  return Model(
      solve(statistics, ask, options, *select_backend(execution, {{Step::logistic}}), execution));
}

}  // namespace batchbayes::detail
