// The output of the jobs that write a table: predict, project and sample.
#pragma once

#include "jobs/pipeline.hpp"

namespace batchbayes::jobs {

/// What a job's rows depend on. Runs may share a folder of parts only if they agree in all of it.
using JobFacts = std::map<std::string, std::string>;

/// The facts of the request's data, if its output is a folder. For a table in memory this takes a
/// pass of its own, so it comes before the job's reader is opened. It has the request keep the
/// input columns that the folder is partitioned by.
JobFacts input_facts(Request& request);

/// It adds the folders of the inputs to the facts, if they give columns.
TableReader open_reader_for_table(Request& request, JobFacts& facts);

std::vector<OutputColumn> kept_columns(const Request& request, const TableReader& reader);

/// To the request's output, or to `sink` if there is one. It adds the facts of the model and the
/// backend.
TableWriter open_writer(const Request& request, TableLayout layout, JobFacts facts,
                        std::unique_ptr<detail::TableSink> sink);

/// Has the reader pass over the parts that the writer does not want. The writer has to outlive it.
void read_for(const TableWriter& writer, TableReader& reader, const Execution& execution);

/// Commits the table, and reports its bad rows. Without `approve`, it fails if all rows were bad.
Summary finish_table(const Request& request, TableWriter& writer, Pipeline& pipeline,
                     Backend backend, const TableWriter::Approval& approve = {});

}  // namespace batchbayes::jobs
