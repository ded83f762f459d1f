// The inputs of the jobs that learn: tables of labelled rows, statistics files, and models that
// have kept their statistics.
#pragma once

#include <batchbayes/fit.hpp>

#include "io/files/input_file.hpp"
#include "jobs/pipeline.hpp"

namespace batchbayes::jobs {

class TrainingInput {
 public:
  /// Checks all that needs no reading of rows, and settles what the request leaves unstated. Both
  /// arguments have to outlive it.
  TrainingInput(Verb verb, Request& request, Pipeline& pipeline);

  [[nodiscard]] bool has_statistics() const { return saved_.has_value(); }
  [[nodiscard]] const Schema& schema() const { return schema_; }

  /// One pass over the tables' rows, without the bad ones.
  void read(const BatchSink& sink);
  /// Of all inputs together. It settles the request's backend.
  Statistics gather();
  /// Notes in statistics of the tables which those were.
  void record_in(Statistics& statistics) const;

 private:
  void add_statistics(detail::InputFile file);
  /// Its statistics. The fit takes over those of its options that the request leaves unstated.
  Statistics go_on_from(const Model& model, const std::string& name);
  /// Gives saved statistics of LIBSVM files those of these features that they lack.
  void widen_saved(const std::vector<std::string>& features);
  void take_over_from_saved();
  [[nodiscard]] std::vector<std::string> chosen_features(const Schema& saved) const;
  void open_tables();

  Request& request_;
  Verb verb_;
  Pipeline& pipeline_;
  std::optional<Statistics> saved_;
  Schema schema_;
  std::optional<Provenance> provenance_;  ///< Of the tables.
  std::unique_ptr<TableReader> reader_;   ///< For the next pass, if it is open already.
};

}  // namespace batchbayes::jobs
