#include "terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <tuple>

#include <batchbayes/table_writer.hpp>

#include "flags.hpp"
#include "printing.hpp"

namespace batchbayes::cli {
namespace {

constexpr std::string_view clear_line = "\r\033[K";
std::atomic<bool> bar_is_drawn = false;

/// One call, so that threads do not mix their lines, and a signal handler may use it.
void put(std::string_view text) { std::ignore = write(STDERR_FILENO, text.data(), text.size()); }

void clear_bar() {
  if (bar_is_drawn.exchange(false)) put(clear_line);
}

std::string short_count(double count) {
  if (count >= 1e9) return fmt::format("{:.2f}G", count / 1e9);
  if (count >= 1e6) return fmt::format("{:.1f}M", count / 1e6);
  return count >= 1e4 ? fmt::format("{:.0f}k", count / 1e3) : fmt::format("{:.0f}", count);
}

std::string clock_time(double seconds) {
  const auto whole = static_cast<Index>(std::min(seconds, 1e9));
  return whole >= 3600 ? fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60)
                       : fmt::format("{}:{:02}", whole / 60, whole % 60);
}

void stop(int signal) {
  discard_unfinished_files();
  clear_bar();
  put("batchbayes: error: interrupted; no file is left half written, and with -o DIR/, --resume "
      "goes on from the finished parts\n");
  // The shell has to see the signal, to stop a script too.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void print_note(std::string_view text) {
  clear_bar();
  put(shown(text) + "\n");
}

void print_warning(const Diagnostic& message) {
  print_note("batchbayes: warning: " + with_flags(message));
}

ProgressBar::ProgressBar(bool shares_terminal)
    : is_shown_(isatty(STDERR_FILENO) != 0 && !(shares_terminal && isatty(STDOUT_FILENO) != 0)) {}

ProgressBar::~ProgressBar() { clear_bar(); }

void ProgressBar::update(Index rows, std::optional<double> share_done) {
  using Seconds = std::chrono::duration<double>;
  const Clock::time_point now = Clock::now();
  if (!is_shown_ || (drawn_ && Seconds(now - *drawn_).count() < 0.1)) return;
  const double share = std::clamp(share_done.value_or(0), 0.0, 1.0);
  if (!drawn_) std::tie(first_share_, first_time_) = std::pair(share, now);
  drawn_ = now;

  const auto count = static_cast<double>(rows);
  std::string line = fmt::format("{} rows, {} rows/s", short_count(count),
                                 short_count(count / Seconds(now - start_).count()));
  if (share_done) {
    constexpr int width = 24;
    const double pace = share > first_share_
                            ? Seconds(now - first_time_).count() / (share - first_share_)
                            : Seconds(now - start_).count() / std::max(share, 1e-9);
    line = fmt::format("[{:<{}}] {:3.0f}%  {}, {} left",
                       std::string(static_cast<std::size_t>(share * width), '#'), width,
                       100 * share, line, clock_time((1 - share) * pace));
  }
  // A line that wraps could not be drawn over.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1)
    line.resize(std::min<std::size_t>(line.size(), size.ws_col - 1));
  bar_is_drawn = true;
  put(std::string(clear_line) + line);
}

void handle_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM}) {
    // A job in the background was started with Ctrl-C ignored.
    if (std::signal(signal, stop) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace batchbayes::cli
