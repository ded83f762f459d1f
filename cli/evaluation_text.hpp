#pragma once

#include <batchbayes/metrics.hpp>

#include "printing.hpp"

namespace batchbayes::cli {

Json to_json(const Evaluation& evaluation);
void print_summary(const Evaluation& evaluation);

}  // namespace batchbayes::cli
