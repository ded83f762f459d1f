#include "tests/fuzz/targets.hpp"

#include <cmath>
#include <fstream>

#include <batchbayes/batchbayes.hpp>

#include "io/files/checksum.hpp"

namespace batchbayes::test {
namespace {

namespace fs = std::filesystem;

void ignore_warning(const std::string& /*text*/) {}

Execution quiet() {
  return {.backend = Backend::reference, .threads = 1, .on_warning = ignore_warning};
}

/// Otherwise no mutation would get past the checksum.
std::string with_true_checksum(std::string bytes) {
  constexpr std::string_view lead = R"("checksum":"xxh3-64:)";
  constexpr std::size_t digits = 16;
  const std::size_t at = bytes.find(lead);
  if (at == std::string::npos || at + lead.size() + digits > bytes.size()) return bytes;
  detail::Checksum checksum;
  checksum.add(bytes.replace(at + lead.size(), digits, digits, '0'));
  return bytes.replace(at + lead.size(), digits, checksum.digits());
}

void read_through(TableReader& reader) {
  constexpr Index most_batches = 100;
  TableBatch batch;
  for (Index count = 0; count < most_batches && reader.read(batch, 7); ++count) {
    batch.remove_bad_rows();
    for (const SharedColumn& kept : batch.kept) {
      if (kept->to_text().size() != batch.rows)
        throw std::logic_error("a kept column does not line up");
    }
    if (batch.features > 100) continue;
    Accumulator(ModelKind::naive_bayes, reader.schema(), quiet())
        .add(batch.x(), std::vector<std::int32_t>(batch.rows), batch.weights);
  }
}

/// The size chooses the options, so that the fuzzer explores those too.
void use_table(std::string_view format, const fs::path& file, std::size_t size) {
  ReadOptions options{.model = size % 2 == 0 ? ModelKind::naive_bayes : ModelKind::qda,
                      .on_bad_row = size % 5 == 0 ? OnBadRow::error : OnBadRow::skip,
                      .threads = 1,
                      .on_warning = ignore_warning};
  if (size % 3 != 0) options.keep = {options.label = format == "npy" ? "x1" : "label"};
  // A short LIBSVM line can rightly call for ten million features, so it gets a model's instead.
  TableReader reader = format == "svm" ? TableReader({file}, options, Schema::numbered(9))
                                       : TableReader({file}, options);
  if (size % 7 == 0) reader.read_only(3, [](Part part) { return part.number % 2 == 1; });
  read_through(reader);
}

void use_model(const Model& model) {
  for (Index j = 0; j < model.feature_count(); ++j) std::ignore = model.probabilities(j);
  if (model.has_gaussian_features()) std::ignore = model.covariance(model.class_count() - 1);
  if (model.is_linear()) std::ignore = model.linear_coefficients();
  const std::vector<double> row(model.column_count(), 1);
  for (const Backend backend : {Backend::reference, Backend::cpu}) {
    Execution execution = quiet();
    execution.backend = backend;
    std::ignore = predict(model, {row, model.column_count()},
                          {.proba = true, .top_k = 1, .bad_rows = true}, execution);
  }
  if (model.calibration() != nullptr)
    std::ignore =
        predict(model, {row, model.column_count()}, {.bad_rows = true, .coverage = 0.9}, quiet());
  if (model.preparation()) return;
  if ((model.kind() == ModelKind::qda || model.kind() == ModelKind::lda) &&
      !model.options().unit_length) {
    std::vector<double> gap = row;
    gap[0] = NAN;
    std::ignore =
        predict(model, {gap, model.feature_count()},
                {.bad_rows = true, .relative_mahalanobis = true, .marginalise = true}, quiet());
  }
  if (model.kind() == ModelKind::lda && model.class_count() > 1)
    std::ignore = fisher_projection(model);
  // A row takes as long to draw as it has words.
  if (model.kind() != ModelKind::logistic && traits_of(model.kind()).family != Family::multinomial)
    std::ignore = Sampler(model, 1, {}, quiet()).rows(0, 3);
}

void use_statistics(Statistics statistics) {
  statistics.merge(Statistics(statistics));
  statistics.select({statistics.schema().features.rbegin(), statistics.schema().features.rend()});
  const ModelKind kind = statistics.kind();
  const bool is_wide = statistics.schema().features.size() >= 64;
  use_model(fit(std::move(statistics), {.model = kind, .shrinkage = is_wide ? 0.5 : 0}, quiet()));
}

}  // namespace

bool try_input(std::string_view format, std::string_view bytes, const fs::path& scratch) {
  const fs::path file = scratch / ("input." + std::string(format));
  std::ofstream(file, std::ios::binary) << with_true_checksum(std::string(bytes));
  try {
    if (format == "model") {
      const Model model = load_model(file);
      use_model(model);
      if (model.statistics()) use_statistics(*model.statistics());
    } else if (format == "stats") {
      use_statistics(load_statistics(file));
    } else {
      use_table(format, file, bytes.size());
    }
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace batchbayes::test
