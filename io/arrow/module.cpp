#include "io/arrow/arrow_input.hpp"

namespace batchbayes::detail {
namespace {

class Formats final : public ArrowFormats {
 public:
  [[nodiscard]] std::unique_ptr<TableSource> open(InputFile file,
                                                  ArrowFormat format) const override {
    return open_arrow_source(std::move(file), format);
  }

  [[nodiscard]] std::unique_ptr<TableSink> create(const std::filesystem::path& path,
                                                  ArrowFormat format,
                                                  const TableLayout& layout) const override {
    return open_arrow_sink(path, format, layout);
  }

  [[nodiscard]] std::optional<Index> bad_rows_in(const std::filesystem::path& path) const override {
    return bad_rows_in_parquet(path);
  }
};

}  // namespace
}  // namespace batchbayes::detail

extern "C" {

const char* batchbayes_arrow_version() { return BATCHBAYES_VERSION; }

const batchbayes::detail::ArrowFormats* batchbayes_arrow_provider() {
  static const batchbayes::detail::Formats formats;
  return &formats;
}
}
