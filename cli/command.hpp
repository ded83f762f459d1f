#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace batchbayes::cli {

/// Verbs describe their arguments with this, so that only main.cpp has to compile the parser.
struct Argument {
  using Parser = std::function<void(const std::string&)>;
  /// An option without a value.
  struct Switch {
    std::function<void()> set;
  };

  std::string name;  ///< "-o,--output", or "DATA" for a positional one.
  /// An option that fills a list takes values with commas between them, and may be repeated.
  std::variant<bool*, int*, std::int64_t*, std::optional<std::int64_t>*, double*, std::string*,
               std::filesystem::path*, std::vector<std::string>*,
               std::vector<std::filesystem::path>*, Parser, Switch>
      target;
  std::string value_name;
  std::string help;
  bool required = false;
};

using Arguments = std::vector<Argument>;

/// One verb. Its arguments point into it.
class Command {
 public:
  struct Description {
    std::string name;
    std::string summary;
    std::string example;
  };

  virtual ~Command() = default;
  [[nodiscard]] virtual Description describe() const = 0;
  virtual Arguments arguments() = 0;
  virtual void run() = 0;
};

std::unique_ptr<Command> fit_command();
std::unique_ptr<Command> stats_command();
std::unique_ptr<Command> tune_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> predict_command();
std::unique_ptr<Command> evaluate_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> project_command();
std::unique_ptr<Command> sample_command();
std::unique_ptr<Command> devices_command();

}  // namespace batchbayes::cli
