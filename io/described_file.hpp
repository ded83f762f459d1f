// What the files of models and of statistics have in common.
#pragma once

#include <nlohmann/json.hpp>

#include <batchbayes/options.hpp>

#include "io/tensor_file.hpp"

namespace batchbayes::detail {

struct FileFormat {
  const char* name;
  int version;  ///< The one that is written. All earlier ones are read too.
};

struct Description {
  ModelKind model;
  Schema schema;
  std::vector<std::string> classes;
};

using JsonFields = std::map<std::string, nlohmann::json>;

void save_described(const std::filesystem::path& path, FileFormat format,
                    const Description& description, const JsonFields& fields,
                    const std::vector<TensorParts>& tensors);

class DescribedFile : public TensorFile {
 public:
  DescribedFile(const std::filesystem::path& path, FileFormat format);

  [[nodiscard]] int version() const { return version_; }
  [[nodiscard]] const Description& description() const { return description_; }

  /// Only inside `parsing`.
  [[nodiscard]] nlohmann::json field(const std::string& key) const;

  /// Whatever `work` finds wrong with the fields means that the file is damaged.
  template <class Work>
  void parsing(Work work) const {
    try {
      work();
    } catch (const nlohmann::json::exception&) {
      throw_damaged("its description cannot be parsed");
    } catch (const UsageError& error) {
      throw_damaged(std::string("its description is not valid: ") + error.what());
    }
  }

 private:
  int version_ = 0;
  Description description_{};
};

nlohmann::json families_to_json(const std::vector<Family>& families);
std::vector<Family> families_from_json(const nlohmann::json& names);

}  // namespace batchbayes::detail
