#pragma once

#include <batchbayes/metrics.hpp>
#include <batchbayes/outliers.hpp>

#include "printing.hpp"

namespace batchbayes::cli {

Json to_json(const Evaluation& evaluation);
void print_summary(const Evaluation& evaluation);
Json to_json(OutlierEvaluation& outliers);
void print_summary(OutlierEvaluation& outliers);

}  // namespace batchbayes::cli
