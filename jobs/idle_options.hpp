// An option is applied, or the user is told. Each row of the option tables says what it needs of a
// job, and this warns of those that were given to a job without it.
#pragma once

#include <batchbayes/jobs.hpp>

namespace batchbayes::jobs {

/// Before the work. `reader` is null if the job reads no rows.
void warn_of_idle_options(Verb verb, const Request& request, const TableReader* reader);
/// After a job that chose its backend.
void warn_of_idle_options(const Request& request, Backend chosen);
/// After a fit, which has settled the features' families.
void warn_of_idle_options(const Request& request, const Model& fitted);

}  // namespace batchbayes::jobs
