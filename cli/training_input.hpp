// What the verbs that learn from labelled rows share.
#pragma once

#include <map>
#include <optional>

#include "arguments.hpp"
#include "streamed_job.hpp"

namespace batchbayes::cli {

class TrainingInput {
 public:
  FitOptions options;
  Execution execution;
  Shard shard;
  std::filesystem::path output;
  bool needs_output = true;

  /// The verb's own arguments go between the columns and the settings.
  Arguments arguments_around(const Arguments& own);

  /// Sorts the inputs into tables and statistics, and checks all that needs no reading of rows.
  void prepare();
  [[nodiscard]] bool has_statistics() const { return saved_.has_value(); }
  /// Once it is prepared.
  [[nodiscard]] const Paths& tables() const { return tables_; }
  [[nodiscard]] const Schema& schema() const { return schema_; }

  /// One pass over the tables' rows, without the bad ones.
  void read(StreamedJob& job, const BatchSink& sink);
  /// Of all inputs together. It settles `execution.backend`.
  Statistics gather(StreamedJob& job);
  void report_bad_rows(const StreamedJob& job) const {
    job.report_bad_rows(read_options_.on_bad_row, "left out");
  }

 private:
  void add_statistics(const std::filesystem::path& file);
  [[nodiscard]] std::vector<std::string> chosen_features(const Schema& saved) const;
  void open_tables();

  Paths data_;
  Paths tables_;
  bool has_model_ = false;
  bool has_binarize_ = false;
  ReadOptions read_options_;
  std::map<Family, std::vector<std::string>> families_;
  std::optional<Statistics> saved_;
  Schema schema_;
  std::unique_ptr<TableReader> reader_;
};

/// Of positive weight.
Index rows_in(const Statistics& statistics);

}  // namespace batchbayes::cli
