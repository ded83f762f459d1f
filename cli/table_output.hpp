// What the verbs that write a table share.
#pragma once

#include <map>

#include "arguments.hpp"
#include "streamed_job.hpp"

namespace batchbayes::cli {

/// What a job's rows depend on. Runs may share a folder only if they agree in all of it.
using JobFacts = std::map<std::string, std::string>;

struct TableOutput {
  std::filesystem::path path;
  WriteOptions options;

  Arguments arguments();
  [[nodiscard]] bool is_printed() const { return path.empty() || path == "-"; }
  [[nodiscard]] bool is_folder() const { return TableWriter::is_folder(path); }

  /// `facts` gives the rest of what the rows depend on. It is called only for a folder.
  TableWriter open(TableLayout layout, const std::filesystem::path& model_file,
                   const Execution& execution, const std::function<JobFacts()>& facts);
  /// Commits the table, and reports the job. `verb` is as in "scored".
  void finish(TableWriter& writer, StreamedJob& job, std::string_view verb, Backend backend) const;
};

}  // namespace batchbayes::cli
