// Statistics record what they were gathered from. This finds those that do not belong together.
#pragma once

#include <batchbayes/jobs.hpp>

namespace batchbayes::jobs {

/// Of the rows that the reader gives to the request.
Provenance provenance_of(const Request& request, const TableReader& reader);

/// Warns if they differ in what they were made of, or count some rows twice; and if they are to be
/// `complete`, of shards that are not there. Throws if their features cannot be the same.
void check_provenance(const std::vector<Provenance>& all, bool complete,
                      const WarningHandler& on_warning);

}  // namespace batchbayes::jobs
