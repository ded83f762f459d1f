#pragma once

#include <random>

#include "tests/support/data.hpp"

namespace batchbayes::test {

/// `blobs`, with each class moved at random by about `spread` in each feature.
inline Table spread_classes(Index rows, Index features, Index classes, double spread,
                            std::uint64_t seed = 1) {
  std::mt19937 random(7);
  std::normal_distribution<double> normal;
  std::vector<double> shifts(classes * features);
  for (double& shift : shifts) shift = spread * normal(random);
  Table table = blobs(rows, features, classes, seed);
  for (Index row = 0; row < rows; ++row) {
    for (Index j = 0; j < features; ++j)
      table.at(row, j) += shifts[table.labels[row] * features + j];
  }
  table.round_to_float32();
  return table;
}

}  // namespace batchbayes::test
