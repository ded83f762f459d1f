#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include <batchbayes/data_files.hpp>
#include <batchbayes/tables.hpp>

#include "io/files/checksum.hpp"
#include "io/files/format.hpp"
#include "io/files/stored_file.hpp"

namespace batchbayes {
namespace {

namespace fs = std::filesystem;

/// The kind of table whose log, and not its folder, says which files hold its rows; or null.
const char* logged_table_in(const fs::path& folder) {
  try {
    if (detail::is_folder(folder / "_delta_log")) return "Delta";
    if (detail::is_folder(folder / ".hoodie")) return "Hudi";
    for (const detail::Entry& entry : detail::entries_in(folder / "metadata")) {
      if (entry.name.find(".metadata.json") != std::string::npos) return "Iceberg";
    }
  } catch (const FileError& error) {
    // One may have the right to read only what lies below. Any other fault settles nothing.
    const bool is_denied =
        std::string_view(error.what()).find("ACCESS_DENIED") != std::string::npos;
    if (detail::is_stored(folder) && !is_denied) throw;
  }
  return nullptr;
}

void refuse_logged_table(const fs::path& folder) {
  const char* kind = logged_table_in(folder);
  if (kind == nullptr) return;
  throw DataError(fmt::format(
      "{} is a table of {}, whose files may hold deleted and outdated rows; export it to Parquet, "
      "or read it with DuckDB or Polars and give that frame to batchbayes in Python",
      folder.string(), kind));
}

/// Lists one folder that was named as an input, with those below it.
class FolderListing {
 public:
  FolderListing(const fs::path& root, const WarningHandler& on_warning, bool takes_any_name)
      : is_stored_(detail::is_stored(root)),
        root_(is_stored_ ? root : fs::canonical(root)),
        on_warning_(on_warning),
        takes_any_name_(takes_any_name) {
    for (fs::path above = root_.parent_path(); above.has_relative_path() && above != "s3:";
         above = above.parent_path())
      refuse_logged_table(above);
  }

  void add(const fs::path& folder, std::vector<fs::path>& files) {
    const std::vector<detail::Entry> entries = detail::entries_in(folder);
    const auto has = [&](std::string_view name) {
      return std::ranges::count(entries, name, &detail::Entry::name) > 0;
    };
    if (has("_delta_log") || has(".hoodie") || has("metadata")) refuse_logged_table(folder);
    if (has("_batchbayes.json") || has("_temporary"))
      warn_if_unfinished(folder, has("_batchbayes.json"));
    for (const auto& [name, is_folder, changed] : entries) {
      const fs::path entry = folder / name;
      const bool is_partition = name.find('=') != std::string::npos && is_folder;
      if (name.starts_with('.') || (name.starts_with('_') && !is_partition)) continue;
      if (!is_stored_ && leads_to_listed_rows(entry)) {
        pass_over(entry, "it is a link to what is listed anyway");
      } else if (is_folder) {
        add(entry, files);
      } else if (is_data_file(entry)) {
        files.push_back(entry);
      } else {
        pass_over(entry, "its name is not that of a data file");
      }
    }
  }

 private:
  void pass_over(const fs::path& entry, std::string_view reason) const {
    warn(on_warning_, fmt::format("{} is passed over, as {}", entry.string(), reason));
  }

  void warn_if_unfinished(const fs::path& folder, bool is_ours) const {
    const std::optional<std::string> success = detail::read_small_file(folder / "_SUCCESS");
    if (!success)
      return warn(on_warning_,
                  fmt::format("{} is the output of a job that has not finished, so it lacks rows",
                              folder.string()));
    for (const std::string& part : detail::lines_of(is_ours ? *success : "")) {
      if (!detail::is_there(folder / part))
        return warn(on_warning_, fmt::format("{} has lost its part {}, so it lacks rows",
                                             folder.string(), part));
    }
  }

  /// Of several ways to one file or folder, the one without a link counts, or else the first.
  bool leads_to_listed_rows(const fs::path& entry) {
    std::error_code broken;
    const fs::path target = fs::canonical(entry, broken);
    if (broken) return false;
    const fs::path within = target.lexically_relative(root_);
    const bool is_listed_itself = std::ranges::none_of(within,
                                                       [](const fs::path& name) {
                                                         return name.native().starts_with('.') ||
                                                                name.native().starts_with('_');
                                                       }) &&
                                  (fs::is_directory(target) || is_data_file(target));
    const bool is_above = std::ranges::mismatch(target, root_).in1 == target.end();
    return (fs::is_symlink(entry) && (is_listed_itself || is_above)) ||
           !seen_.insert(target).second;
  }

  /// Hive and Hadoop call their files 000001_0 and part-00000. Any other .json is more often no
  /// table.
  [[nodiscard]] bool is_data_file(const fs::path& file) const {
    if (takes_any_name_ || detail::format_by_name(file) || !detail::is_there(file)) return true;
    if (!can_be_read_twice(file)) return false;
    const std::string name = file.filename();
    const detail::InputFile input(file);
    const std::string extension = detail::data_extension(file);
    if ((name.starts_with("part-") && (extension.empty() || extension == ".json")) ||
        (name.starts_with("00") && extension.empty()))
      return input.size() > 0;
    // A copy such as x.parquet.bak is no part of the table.
    return detail::format_by_start(input.start()).value_or(detail::Format::statistics) !=
               detail::Format::statistics &&
           !detail::format_by_name(file.stem());
  }

  bool is_stored_;
  fs::path root_;
  const WarningHandler& on_warning_;
  bool takes_any_name_;
  std::set<fs::path> seen_;
};

/// Its start and its end.
void add_sample(const detail::InputFile& file, detail::Checksum& checksum) {
  constexpr Index sampled_bytes = Index{64} << 10;
  const Index size = file.size().value_or(0);
  checksum.add(file, 0, std::min(size, sampled_bytes));
  checksum.add(file, std::max(sampled_bytes, size - sampled_bytes), size);
}

}  // namespace

std::vector<fs::path> list_data_files(const std::vector<fs::path>& paths,
                                      const WarningHandler& on_warning, bool takes_any_name) {
  if (std::count(paths.begin(), paths.end(), "-") > 1)
    throw UsageError("standard input can be read only once; give - once");
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    const std::size_t before = files.size();
    detail::check_path(path);
    if (path != "-" && detail::is_folder(path)) {
      FolderListing(path, on_warning, takes_any_name).add(path, files);
    } else {
      files.push_back(path);
    }
    if (files.size() == before) {
      throw DataError(
          fmt::format("the folder {} has no data file; those end in .csv, .parquet, .arrow, .npy, "
                      ".svm or the like",
                      path.string()));
    }
  }
  return files;
}

bool can_be_read_twice(const fs::path& file) {
  std::error_code absent;
  return detail::is_stored(file) ||
         (file != "-" && file != "/dev/stdin" && fs::is_regular_file(file, absent));
}

bool Tables::can_be_read_twice() const {
  return stream ? stream->can_be_read_twice
                : std::ranges::all_of(files, batchbayes::can_be_read_twice);
}

std::string fingerprint_of_files(const std::vector<fs::path>& files) {
  detail::Checksum checksum;
  for (const fs::path& path : files) {
    const detail::InputFile file(path);
    const Index size = file.size().value_or(0);
    // Without the folder, which another machine may mount elsewhere.
    const Index changed = detail::is_stored(path)
                              ? detail::find_entry(path).value_or(detail::Entry()).changed
                              : fs::last_write_time(path).time_since_epoch().count();
    checksum.add(fmt::format("{}/{}/{}/", path.filename().string(), size, changed));
    add_sample(file, checksum);
  }
  return checksum.digits();
}

std::string fingerprint_of_sample(const fs::path& file) {
  const detail::InputFile input(file);
  const Index size = input.size().value_or(0);
  detail::Checksum checksum;
  add_sample(input, checksum);
  constexpr Index pieces = 16;
  for (Index first = 0; first < size; first += size / pieces + 1)
    checksum.add(input, first, std::min(size, first + 4096));
  return fmt::format("{}-{}", size, checksum.digits());
}

std::string fingerprint_of_content(const fs::path& file) {
  const detail::InputFile input(file);
  if (input.stored() != nullptr) input.stored()->fetch_all();
  detail::Checksum checksum;
  checksum.add(input, 0, input.size().value_or(0));
  return checksum.digits();
}

}  // namespace batchbayes
