#include "io/files/input_file.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include <batchbayes/data_files.hpp>

#include "core/base/parallel.hpp"
#include "io/files/stored_file.hpp"

namespace batchbayes::detail {

InputFile::InputFile(const std::filesystem::path& path, const std::string& name)
    : name_(!name.empty() ? name
            : path == "-" ? "standard input"
                          : path.string()) {
  if (is_stored(path)) {
    stored_ = std::make_shared<StoredFile>(path);
    size_ = stored_->size();
    peek(16);
    return;
  }
  file_.reset(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"));
  if (!file_) check_path(path);
  struct stat status {};
  if (!file_ || fstat(fileno(file_.get()), &status) != 0) fail("open");
  if (S_ISDIR(status.st_mode)) throw FileError(fmt::format("{} is a folder; name a file", name_));
  if (S_ISREG(status.st_mode) && std::ftell(file_.get()) == 0) size_ = status.st_size;
  peek(16);
}

std::string_view InputFile::peek(Index bytes) {
  std::string first(std::max(bytes, std::ssize(start_)), '\0');
  first.resize(read_some(first));
  position_ = 0;
  return start_ = std::move(first);
}

InputFile InputFile::again() const {
  if (stored_) return InputFile(stored_->url(), name_);
  return InputFile(fmt::format("/dev/fd/{}", descriptor()), name_);
}

InputFile InputFile::in_memory(std::string_view bytes, std::string name) {
  InputFile file;
  file.name_ = std::move(name);
  file.memory_ = bytes;
  file.start_ = bytes.substr(0, 16);
  file.size_ = std::ssize(bytes);
  return file;
}

double InputFile::share_read() const {
  return std::min(1.0, static_cast<double>(position_) /
                           static_cast<double>(std::max<Index>(1, size_.value_or(0))));
}

Index InputFile::read_some(std::span<char> buffer) {
  if (stored_) {
    const Index bytes = stored_->read_ahead(position_, buffer);
    position_ += bytes;
    return bytes;
  }
  const std::string_view held = file_ ? start_ : memory_;
  std::size_t bytes =
      position_ < std::ssize(held) ? held.copy(buffer.data(), buffer.size(), position_) : 0;
  // One thread copies from the page cache far more slowly than many can parse.
  constexpr Index piece = Index{512} << 10;
  const Index offset = position_ + static_cast<Index>(bytes);
  const Index known =
      std::min<Index>(std::ssize(buffer.subspan(bytes)), size_.value_or(0) - offset);
  if (file_ && known >= 3 * piece) {
    for_each_in_parallel((known + piece - 1) / piece, [&](Index i) {
      read_at(offset + i * piece, &buffer[bytes + i * piece], std::min(piece, known - i * piece));
    });
    bytes += known;
    if (fseeko(file_.get(), known, SEEK_CUR) != 0) fail("read");
  }
  if (file_) bytes += std::fread(buffer.data() + bytes, 1, buffer.size() - bytes, file_.get());
  if (file_ && std::ferror(file_.get()) != 0) fail("read");
  position_ += static_cast<Index>(bytes);
  return static_cast<Index>(bytes);
}

void InputFile::make_seekable() {
  if (size_) return;
  std::string pattern = std::filesystem::temp_directory_path() / "batchbayes-XXXXXX";
  decltype(file_) copy(fdopen(mkstemp(pattern.data()), "w+b"), &std::fclose);
  if (copy) unlink(pattern.c_str());
  std::vector<char> block(std::size_t{1} << 20);
  bool copied = copy != nullptr;
  for (Index bytes = 0; copied && (bytes = read_some(block)) > 0;)
    copied = std::fwrite(block.data(), bytes, 1, copy.get()) == 1;
  if (!copied || std::fflush(copy.get()) != 0) {
    throw FileError(fmt::format(
        "cannot keep a copy of {}: {}; point TMPDIR at a folder with room, or name a file", name(),
        std::generic_category().message(errno)));
  }
  file_ = std::move(copy);
  size_ = std::exchange(position_, 0);
  if (std::fseek(file_.get(), std::ssize(start_), SEEK_SET) != 0) fail("read");
}

void InputFile::read_at(Index offset, void* buffer, Index bytes) const {
  if (stored_) return stored_->read_at(offset, buffer, bytes);
  for (Index done = 0; done < bytes;) {
    char* to = static_cast<char*>(buffer) + done;
    const auto count = file_ ? pread(descriptor(), to, bytes - done, offset + done)
                             : static_cast<ssize_t>(memory_.copy(to, bytes - done, offset + done));
    if (count == 0)
      throw FileError(fmt::format("{} ends too soon; copy or write it again", name()));
    if (count < 0 && errno != EINTR) fail("read");
    done += std::max<Index>(count, 0);
  }
}

void InputFile::fail(const char* verb) const {
  throw FileError(fmt::format("cannot {} {}: {}; check the path and its permissions", verb, name(),
                              std::generic_category().message(errno)));
}

std::shared_ptr<InputFile> Inputs::look_at(const std::filesystem::path& path, bool first) {
  if (const auto waiting = pipes_.find(path); waiting != pipes_.end()) return waiting->second;
  std::error_code absent;
  const bool is_open_already =
      path.native().starts_with("/dev/") || path.native().starts_with("/proc/");
  if (!first && !is_open_already && std::filesystem::is_fifo(path, absent)) return nullptr;
  auto file = std::make_shared<InputFile>(path);
  if (!can_be_read_twice(path)) pipes_.emplace(path, file);
  return file;
}

InputFile Inputs::take(const std::filesystem::path& path) {
  const auto waiting = pipes_.extract(path);
  return waiting ? std::move(*waiting.mapped()) : InputFile(path);
}

}  // namespace batchbayes::detail
