// A LIBSVM file as a table. It does not say how many features it has, nor always whether their
// indices start at 0 or at 1, so that comes from a look through the files, or from the model.
#pragma once

#include "io/tables/table_source.hpp"

namespace batchbayes::detail {

struct SvmShape {
  Index base = 1;                     ///< The first index of a file that does not state its own.
  bool is_base_known = false;         ///< Rather than a guess.
  std::vector<std::string> features;  ///< From the first index on.
};

inline constexpr const char* svm_label = "label";

bool starts_with_libsvm(const Tables& tables, const ReadOptions& options);
/// Reads the LIBSVM files among the tables through. None if there are none.
std::optional<SvmShape> scan_svm_shape(const Tables& tables, const ReadOptions& options);
/// Features called x1, x2, ... are those indices. Any others are the indices in the model's order.
SvmShape svm_shape_for(const Schema& schema);

std::unique_ptr<TableSource> open_svm(InputFile file, SvmShape shape, const ReadOptions& options);

}  // namespace batchbayes::detail
