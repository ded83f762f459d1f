#pragma once

#include "table_output.hpp"

namespace batchbayes::cli {

/// A model and the rows that a verb applies it to.
struct ModelInput {
  std::filesystem::path model_file;
  Paths data;
  ReadOptions read_options;
  Execution execution;

  /// The verb's own arguments go between the files and the settings.
  Arguments arguments_around(const Arguments& own);
  /// Refuses an output that is an input, and replaces folders with their files.
  void prepare(const std::filesystem::path& output);
  /// Also tells `execution` the size of the job.
  TableReader open_reader(const Model& model);

  [[nodiscard]] std::vector<OutputColumn> kept_columns(const TableReader& reader) const;
  TableWriter open_writer(TableOutput& output, TableLayout layout,
                          const JobFacts& more_facts = {}) const;
};

/// Has the reader pass over the parts that the writer does not want. The writer has to outlive it.
inline void read_for(const TableWriter& writer, TableReader& reader) {
  if (writer.part_rows() > 0)
    reader.read_only(writer.part_rows(), [&writer](Part part) { return writer.wants(part); });
}

}  // namespace batchbayes::cli
