// What the files of models and of statistics have in common.
#pragma once

#include <nlohmann/json.hpp>

#include <batchbayes/model.hpp>
#include <batchbayes/statistics.hpp>

#include "io/models/tensor_file.hpp"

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

/// Gives all the bytes of a file to the sink.
using Serialiser = std::function<void(const ByteSink&)>;

/// The file appears whole or not at all.
void save_to_file(const std::filesystem::path& path, FileFormat format,
                  const Serialiser& serialise);
std::string save_to_bytes(const Serialiser& serialise);

/// What a file holds. The tensors' values lie elsewhere.
struct Contents {
  Metadata metadata;
  std::vector<TensorParts> tensors;

  Contents(FileFormat format, const Description& description, const JsonFields& fields,
           std::vector<TensorParts> parts);
  /// Adds those of another file, with a prefix before each key and name.
  void embed(const std::string& prefix, Contents other);
  void write_to(const ByteSink& write) const { write_tensor_file(write, metadata, tensors); }
};

class DescribedFile : public TensorFile {
 public:
  DescribedFile(InputFile file, FileFormat format);

  /// From now on it is the file that is embedded under this prefix.
  void enter(std::string prefix, FileFormat format);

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
  void read_description(FileFormat format);
  void infer_what_older_files_lack();

  int version_ = 0;
  Description description_{};
};

nlohmann::json families_to_json(const std::vector<Family>& families);
std::vector<Family> families_from_json(const nlohmann::json& names, const Schema& schema);
nlohmann::json index_base_to_json(std::optional<Index> base);
std::optional<Index> index_base_from_json(const nlohmann::json& base);

Statistics load_statistics(InputFile file);
Model load_model(InputFile file);
bool is_model_file(InputFile& file);

/// For the statistics within a model's file. `use` is given their contents.
void with_contents_of(const Statistics& statistics, const std::function<void(Contents)>& use);
Statistics read_embedded_statistics(DescribedFile& file, std::string prefix);

}  // namespace batchbayes::detail
