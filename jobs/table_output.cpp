#include "jobs/table_output.hpp"

#include <batchbayes/data_files.hpp>

#include "core/base/say.hpp"
#include "io/files/checksum.hpp"
#include "io/files/format.hpp"
#include "io/tables/folder_columns.hpp"
#include "io/tables/table_sink.hpp"
#include "jobs/files.hpp"

namespace batchbayes::jobs {
namespace {

std::string describe(const CsvOptions& csv) {
  return fmt::format("delimiter {}, decimal {}, header {}, skip {}, encoding {}, missing {}",
                     csv.delimiter.value_or('?'), csv.decimal.value_or('?'),
                     csv.header ? fmt::to_string(*csv.header) : "?", csv.skip_rows.value_or(-1),
                     csv.encoding, fmt::join(csv.missing, ","));
}

/// A table in memory has no name or date to go by, so this is of all that the job reads from it.
std::string fingerprint_of_rows(const Request& request) {
  ReadOptions options = request.read;
  options.on_warning = ignore_warning;
  TableReader reader(request.data, options, &request.model.value().schema());
  detail::Checksum checksum;
  const auto add = [&]<Real T>(const Array<T>& values) {
    checksum.add({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  };
  for (TableBatch batch; reader.read(batch, (Index{1} << 20) / reader.values_a_row() + 1);) {
    if (request.execution.poll) request.execution.poll();
    add(batch.float32_values);
    add(batch.float64_values);
    for (const auto& names : batch.categories)
      checksum.add(fmt::format("{}\n", fmt::join(names, ",")));
    for (const SharedColumn& column : batch.kept) {
      const TextColumn text = column->to_text();
      for (Index row = 0; row < text.size(); ++row) checksum.add(fmt::format("{}\n", text[row]));
    }
  }
  return checksum.digits();
}

std::string fingerprint_of_model(const Request& request) {
  if (can_be_read_twice(request.model_file)) return fingerprint_of_content(request.model_file);
  detail::Checksum checksum;
  checksum.add(model_to_bytes(request.model.value()));
  return checksum.digits();
}

}  // namespace

JobFacts input_facts(Request& request) {
  if (!TableWriter::is_folder(request.output)) return {};
  std::vector<std::string>& keep = request.read.keep;
  for (const std::string& key : request.write.folder.partition_by) {
    const bool is_a_result = key == "prediction" || key == "top1_class";
    if (!is_a_result && std::ranges::count(keep, key) == 0) keep.push_back(key);
  }
  const Tables& data = request.data;
  const FolderOptions& folder = request.write.folder;
  const bool is_fleeting = !data.can_be_read_twice();
  if (is_fleeting && (folder.resume || folder.shard.count > 1))
    throw UsageError(
        say("[[resume]] and [[shard]] cannot tell whether a {} gives the same rows each time; save "
            "it to a file",
            data.stream ? "stream" : "pipe"));
  JobFacts facts{{"the inputs", is_fleeting   ? "a pipe"
                                : data.stream ? fingerprint_of_rows(request)
                                              : fingerprint_of_files(data.files)},
                 {"features", fmt::to_string(fmt::join(request.read.features, ","))},
                 {"the CSV options", describe(request.read.csv)}};
  facts["format"] = request.read.format;
  facts["index_base"] = request.read.index_base ? std::to_string(*request.read.index_base) : "";
  facts["exact_categories"] = request.read.csv.exact_categories ? "yes" : "";
  return facts;
}

TableReader open_reader_for_table(Request& request, JobFacts& facts) {
  TableReader reader = open_reader(request, &request.model.value().schema());
  if (!reader.reads_folder_columns()) return reader;
  detail::Checksum checksum;
  for (const std::filesystem::path& file : request.data.files) {
    for (const auto& [key, value] : detail::folder_values(file))
      checksum.add(detail::folder_name_for(key, value) + "/");
  }
  facts["the folders of the inputs"] = checksum.digits();
  return reader;
}

std::vector<OutputColumn> kept_columns(const Request& request, const TableReader& reader) {
  std::vector<OutputColumn> columns;
  columns.reserve(request.read.keep.size());
  for (const std::string& name : request.read.keep)
    columns.push_back({name, reader.kept_types()[columns.size()]});
  return columns;
}

TableWriter open_writer(const Request& request, TableLayout layout, JobFacts facts,
                        std::unique_ptr<detail::TableSink> sink) {
  const Execution& execution = request.execution;
  WriteOptions options = request.write;
  options.folder.estimated_rows = execution.expected_rows;
  // A few inputs keep parts of their own.
  constexpr std::size_t few_files = 16;
  options.folder.joins_small_inputs = request.data.files.size() > few_files;
  const bool is_folder = TableWriter::is_folder(request.output);
  const auto format = detail::format_by_name(request.output).value_or(detail::Format::csv);
  if (is_folder || (format != detail::Format::csv && format != detail::Format::npy))
    layout.model_checksum = request.model_checksum.empty() ? checksum_of(request.model.value())
                                                           : request.model_checksum;
  if (is_folder) {
    facts.insert({{"the model", fingerprint_of_model(request)},
                  {"backend", std::string(to_string(execution.backend))},
                  {"precision", std::string(to_string(execution.precision))}});
    // Left out otherwise, so that older folders can be resumed.
    if (execution.gpu_kernels != GpuKernels::automatic && execution.gpu_kernels != GpuKernels::fma)
      facts["gpu_kernels"] = to_string(execution.gpu_kernels);
    options.folder.job.merge(facts);
  }
  return {request.output, std::move(sink), std::move(layout), std::move(options)};
}

void read_for(const TableWriter& writer, TableReader& reader, const Execution& execution) {
  if (writer.part_rows() == 0) return;
  const auto is_wanted = [&writer, poll = execution.poll](Part part) {
    if (poll) poll();
    return writer.wants(part);
  };
  reader.read_only(writer.part_rows(), is_wanted, writer.joins_small_inputs());
}

Summary finish_table(const Request& request, TableWriter& writer, Pipeline& pipeline,
                     Backend backend, const TableWriter::Approval& approve) {
  const KeptParts kept = writer.kept_parts();
  const auto needs_a_good_row = [&](const std::vector<Part>& /*parts*/, bool /*is_whole*/) {
    const Index bad_rows = pipeline.bad_rows() + kept.bad_rows;
    if (bad_rows > 0 && pipeline.good_rows() + kept.good_rows == 0)
      throw DataError(say("all {} rows are bad; [[on_bad_row=error]] says why", bad_rows));
  };
  pipeline.write([&] { writer.commit(approve ? approve : needs_a_good_row); });
  pipeline.report_bad_rows(request.read.on_bad_row == OnBadRow::null
                               ? "kept, with empty results"
                               : "skipped, so the output's rows no longer line up with the input's",
                           kept.bad_rows);
  Summary summary = pipeline.summary(pipeline.good_rows(), backend);
  summary.kept_parts = kept.parts;
  return summary;
}

}  // namespace batchbayes::jobs
