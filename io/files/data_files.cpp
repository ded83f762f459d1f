#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <set>

#include <batchbayes/data_files.hpp>
#include <batchbayes/tables.hpp>

#include "io/files/checksum.hpp"
#include "io/files/format.hpp"

namespace batchbayes {
namespace {

namespace fs = std::filesystem;

/// The kind of table whose log, and not its folder, says which files hold its rows; or null.
const char* logged_table_in(const fs::path& folder) {
  std::error_code absent;
  if (fs::is_directory(folder / "_delta_log", absent)) return "Delta";
  if (fs::is_directory(folder / ".hoodie", absent)) return "Hudi";
  for (const auto& entry : fs::directory_iterator(folder / "metadata", absent)) {
    if (entry.path().native().find(".metadata.json") != std::string::npos) return "Iceberg";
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
      : root_(fs::canonical(root)), on_warning_(on_warning), takes_any_name_(takes_any_name) {
    for (fs::path above = root_.parent_path(); above.has_relative_path();
         above = above.parent_path())
      refuse_logged_table(above);
  }

  void add(const fs::path& folder, std::vector<fs::path>& files) {
    refuse_logged_table(folder);
    warn_if_unfinished(folder);
    for (const fs::path& entry : entries_of(folder)) {
      const std::string name = entry.filename();
      const bool is_partition = name.find('=') != std::string::npos && fs::is_directory(entry);
      if (name.starts_with('.') || (name.starts_with('_') && !is_partition)) continue;
      if (leads_to_listed_rows(entry)) {
        pass_over(entry, "it is a link to what is listed anyway");
      } else if (fs::is_directory(entry)) {
        add(entry, files);
      } else if (is_data_file(entry)) {
        files.push_back(entry);
      } else {
        pass_over(entry, "its name is not that of a data file");
      }
    }
  }

 private:
  static std::vector<fs::path> entries_of(const fs::path& folder) {
    std::error_code error;
    std::vector<fs::path> entries{fs::directory_iterator(folder, error), {}};
    if (error)
      throw FileError(fmt::format("cannot list {}: {}; check its permissions", folder.string(),
                                  error.message()));
    std::ranges::sort(entries, [](const fs::path& a, const fs::path& b) {
      return strverscmp(a.c_str(), b.c_str()) < 0;
    });
    return entries;
  }

  void pass_over(const fs::path& entry, std::string_view reason) const {
    warn(on_warning_, fmt::format("{} is passed over, as {}", entry.string(), reason));
  }

  void warn_if_unfinished(const fs::path& folder) const {
    const bool is_ours = fs::exists(folder / "_batchbayes.json");
    std::ifstream success(folder / "_SUCCESS");
    if (!success && (is_ours || fs::exists(folder / "_temporary")))
      warn(on_warning_,
           fmt::format("{} is the output of a job that has not finished, so it lacks rows",
                       folder.string()));
    for (std::string part; is_ours && success >> part;) {
      if (!fs::exists(folder / part))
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

  /// Hive and Hadoop call their files 000001_0 and part-00000.
  [[nodiscard]] bool is_data_file(const fs::path& file) const {
    if (takes_any_name_ || detail::format_by_name(file) || !fs::exists(file)) return true;
    if (!can_be_read_twice(file)) return false;
    const std::string name = file.filename();
    const detail::InputFile input(file);
    if (detail::data_extension(file).empty() &&
        (name.starts_with("part-") || name.starts_with("00")))
      return input.size() > 0;
    // A copy such as x.parquet.bak is no part of the table.
    return detail::format_by_start(input.start()).value_or(detail::Format::statistics) !=
               detail::Format::statistics &&
           !detail::format_by_name(file.stem());
  }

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
    detail::check_is_local(path);
    std::error_code unreadable;
    if (path != "-" && fs::is_directory(path, unreadable)) {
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
  return file != "-" && file != "/dev/stdin" && fs::is_regular_file(file, absent);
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
    checksum.add(fmt::format("{}/{}/{}/", path.filename().string(), size,
                             fs::last_write_time(path).time_since_epoch().count()));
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
  detail::Checksum checksum;
  checksum.add(input, 0, input.size().value_or(0));
  return checksum.digits();
}

}  // namespace batchbayes
