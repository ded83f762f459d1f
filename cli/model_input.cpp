#include "model_input.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace batchbayes::cli {
namespace {

std::string describe(const CsvOptions& csv) {
  return fmt::format("delimiter {}, decimal {}, header {}, skip {}, encoding {}, missing {}",
                     csv.delimiter.value_or('?'), csv.decimal.value_or('?'),
                     csv.header ? fmt::to_string(*csv.header) : "?", csv.skip_rows.value_or(-1),
                     csv.encoding, fmt::join(csv.missing, ","));
}

}  // namespace

Arguments ModelInput::arguments_around(const Arguments& own) {
  return joined({{model_argument(model_file), data_argument(data)},
                 own,
                 {{"--features", &read_options.features, "A,B",
                   "The columns that hold the model's features, in its order; default: those of "
                   "their names"}},
                 input_arguments(read_options),
                 execution_arguments(execution)});
}

void ModelInput::prepare(const std::filesystem::path& output) {
  check_output_is_no_input(output, data);
  data = list_data_files(data, read_options.on_warning);
  for (const Paths& inputs : {data, read_options.label_files, {model_file}})
    check_output_is_no_input(output, inputs);
}

TableReader ModelInput::open_reader(const Model& model) {
  read_options.model = model.kind();
  read_options.threads = execution.threads;
  TableReader reader(data, read_options, model.schema());
  execution.expected_rows = reader.estimated_rows();
  return reader;
}

std::vector<OutputColumn> ModelInput::kept_columns(const TableReader& reader) const {
  std::vector<OutputColumn> columns;
  columns.reserve(read_options.keep.size());
  for (std::size_t i = 0; i < read_options.keep.size(); ++i)
    columns.push_back({read_options.keep[i], reader.kept_types()[i]});
  return columns;
}

TableWriter ModelInput::open_writer(TableOutput& output, TableLayout layout,
                                    const JobFacts& more_facts) const {
  output.options.on_bad_row = read_options.on_bad_row;
  return output.open(std::move(layout), model_file, execution, [&] {
    const bool has_pipe = !std::all_of(data.begin(), data.end(), can_be_read_twice);
    if (has_pipe && (output.options.folder.resume || output.options.folder.shard.count > 1))
      throw UsageError(
          "--resume and --shard cannot tell whether a pipe gives the same rows each time; save it "
          "to a file");
    JobFacts facts = more_facts;
    facts["the inputs"] = has_pipe ? "a pipe" : fingerprint_of_files(data);
    facts["--features"] = fmt::to_string(fmt::join(read_options.features, ","));
    facts["the CSV options"] = describe(read_options.csv);
    return facts;
  });
}

}  // namespace batchbayes::cli
