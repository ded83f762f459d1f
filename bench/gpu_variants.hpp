// Each kind of GPU kernel on the same resident job, so that one run shows which should be the
// default.
#pragma once

#include <functional>
#include <string>

namespace batchbayes::bench {

/// Registers "job/variant" for the jobs in which the variants differ.
void register_variants();

/// `seconds` gives the time of a benchmark by its name, or NaN.
std::string variant_table(const std::function<double(const std::string&)>& seconds);

}  // namespace batchbayes::bench
