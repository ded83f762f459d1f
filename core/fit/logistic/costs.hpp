// What the steps of a logistic fit cost. Every choice of method compares two of these, so that
// neighbouring shapes take about as long. They depend on the shape alone, and so does the result.
#pragma once

namespace batchbayes::detail {

/// Costs are in float64 multiply-adds at the rate of a matrix product.
struct LogisticShape {
  double rows = 1;
  double features = 1;
  double classes = 2;
  double entries = features;  ///< That a row stores, on average.
  bool is_sparse = false;
  /// Whether each pass reads the rows from their source again, or asks other machines.
  bool rereads = false;

  [[nodiscard]] double parameters() const { return (classes - 1) * (features + 1); }
  [[nodiscard]] double pairs() const { return classes * (classes - 1) / 2; }

  /// One pass for the gradient, with the optimiser's own work on it.
  [[nodiscard]] double pass() const {
    constexpr double reading = 300;
    const double a_value = (is_sparse ? 16 * classes : classes + 7) + (rereads ? reading : 0);
    return rows * (entries * a_value + 60 * classes + 150) + 400 * classes * features + 2e5;
  }

  /// One weighted covariance of the features.
  [[nodiscard]] double scatter() const {
    const double a_row =
        is_sparse ? entries * (6 * entries + 100) : features * (0.6 * features + 30);
    return rows * (a_row + 300) + 100 * features * features;
  }

  /// A covariance with its inverse factor, which whitens all classes' coefficients alike.
  [[nodiscard]] double whitening() const { return scatter() + features * features * features; }
  [[nodiscard]] bool can_whiten() const { return features <= 4096 && rows > features; }

  /// The whole Hessian and its factor.
  [[nodiscard]] double hessian() const {
    return pairs() * scatter() + parameters() * parameters() * (parameters() / 4 + 50);
  }
  [[nodiscard]] bool can_form_hessian() const { return parameters() <= 2500; }

  /// Whether any method reaches the rounding error in a few milliseconds.
  [[nodiscard]] bool is_tiny() const {
    return rows >= 4 * features && rows * features * classes <= 6e5;
  }

  /// Whether it is quicker to fit the rows' coordinates in their own span first.
  [[nodiscard]] bool suits_span() const {
    const LogisticShape in_span{.rows = rows, .features = rows, .classes = classes};
    // The usual numbers of passes. The span also gives a better start.
    return !is_sparse && !rereads && rows < features - 1 &&
           rows * rows * (features + rows) / 2 + 15 * in_span.pass() < 30 * pass();
  }
};

}  // namespace batchbayes::detail
