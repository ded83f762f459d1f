#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <batchbayes/execution.hpp>
#include <batchbayes/options.hpp>
#include <batchbayes/views.hpp>

namespace batchbayes {

namespace detail {
struct StatisticsData;
}

/// What one job gathered statistics from.
struct Provenance {
  struct Input {
    std::string name;
    std::string fingerprint;  ///< Empty for a pipe or a table in memory.
  };

  std::vector<Input> inputs;
  std::string label = {};  ///< Empty for label files.
  std::string weight = {};
  std::vector<std::string> missing = {};
  std::optional<Index> index_base = {};  ///< Of LIBSVM input, if it was known and not guessed.
  Index shard = 0;
  Index shards = 1;
};

/// All that a fit needs to know of its rows: counts, means and centred scatter, in float64.
/// Discrete models have counts alone, and logistic regression has no such statistics.
/// Where there are fewer rows than features, the rows themselves stand in for a scatter matrix.
class Statistics {
 public:
  explicit Statistics(detail::StatisticsData data);
  Statistics(const Statistics& other);
  /// Copies the classes side by side, on the threads that `execution` allows.
  Statistics(const Statistics& other, const Execution& execution);
  Statistics(Statistics&& other) noexcept;
  Statistics& operator=(const Statistics& other);
  Statistics& operator=(Statistics&& other) noexcept;
  ~Statistics();

  /// The model that they were gathered for. Those of QDA also fit LDA and Gaussian naive Bayes.
  [[nodiscard]] ModelKind kind() const;
  [[nodiscard]] const Schema& schema() const;
  /// The threshold that Bernoulli features were counted at.
  [[nodiscard]] double binarize() const;
  /// Whether the rows were scaled to unit length.
  [[nodiscard]] bool unit_length() const;
  /// Sorted: as numbers if all are numbers, otherwise bytewise.
  [[nodiscard]] const std::vector<std::string>& classes() const;

  /// The rows of positive weight.
  [[nodiscard]] Index rows(Index class_index) const;
  [[nodiscard]] double weight(Index class_index) const;
  [[nodiscard]] std::span<const double> mean(Index class_index) const;
  /// The weighted sum of (x - mean)(x - mean)': d x d values for QDA, the same summed over all
  /// classes for LDA, and the d diagonal values for Gaussian naive Bayes.
  [[nodiscard]] std::vector<double> scatter(Index class_index) const;

  /// How many training rows can be read back from them: those that stand in for a scatter matrix,
  /// and each that is alone in its class.
  [[nodiscard]] Index readable_rows() const;

  /// Of a categorical feature, in order.
  [[nodiscard]] std::vector<std::string> categories(Index feature) const;
  /// Classes x outcomes: the weight of each of `categories`, of a Bernoulli feature being 1, or the
  /// sum of a multinomial one. Empty for a Gaussian feature.
  [[nodiscard]] std::vector<double> counts(Index feature) const;
  /// Makes categories known that no row may have had, so that smoothing counts them.
  void add_categories(Index feature, const std::vector<std::string>& names);

  /// Adds the rows behind `other`. Classes are matched by name, and either side may lack some.
  void merge(const Statistics& other);
  /// From QDA to what LDA or Gaussian naive Bayes needs, or between the two models of word counts;
  /// any other change throws `UsageError`.
  void reduce_to(ModelKind kind);
  /// Keeps only the features of these names, in this order. An index beyond those of a LIBSVM file
  /// is a feature that was always 0.
  void select(const std::vector<std::string>& features);
  /// Renames each class that is one of `others` in another spelling, as "1.0" is "1".
  void spell_classes_like(const std::vector<std::string>& others);

  /// An entry for each job whose rows they hold. A merge keeps them all.
  [[nodiscard]] const std::vector<Provenance>& provenance() const;
  void record(Provenance provenance);

  /// Statistics that a GPU has gathered leave their scatter in its memory, ready for a fit there.
  /// This brings it to the host, as does anything else that needs it.
  void leave_device() const;

  [[nodiscard]] detail::StatisticsData& data();
  [[nodiscard]] const detail::StatisticsData& data() const;
  /// Without `leave_device`.
  [[nodiscard]] detail::StatisticsData& data_in_place() { return *data_; }

 private:
  std::unique_ptr<detail::StatisticsData> data_;
};

/// The file appears whole or not at all. docs/model-file.md describes the format.
void save_statistics(const Statistics& statistics, const std::filesystem::path& path);
/// Throws `FileError` for a file that is damaged, or holds no statistics.
Statistics load_statistics(const std::filesystem::path& path);

/// The same format, in memory.
std::string statistics_to_bytes(const Statistics& statistics);
Statistics statistics_from_bytes(std::string_view bytes);
/// By its name or its first bytes.
bool is_statistics_file(const std::filesystem::path& path);

/// Gathers `Statistics` from batches of rows. On CUDA they stay on the device in between.
class Accumulator {
 public:
  Accumulator(ModelKind kind, Schema schema, Execution execution = {});
  /// Of the options, only `statistics_kind()`, `binarize`, `unit_length` and those that prepare
  /// columns change the result. Prepared statistics have a feature for every category and every
  /// column's gaps.
  Accumulator(const FitOptions& options, Schema schema, Execution execution = {});
  Accumulator(Accumulator&& other) noexcept;
  Accumulator& operator=(Accumulator&& other) noexcept;
  ~Accumulator();

  /// A batch may bring new classes. One that is refused leaves the accumulator as it was.
  void add(const MatrixView& x, const LabelView& labels, const WeightView& weights = {});

  [[nodiscard]] Statistics statistics() const&;
  /// Hands the statistics over without a copy.
  [[nodiscard]] Statistics statistics() &&;

  /// The backend in use; `automatic` is settled by the first batch.
  [[nodiscard]] Backend backend() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace batchbayes
