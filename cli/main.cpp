#include <dlfcn.h>
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include <batchbayes/batchbayes.hpp>

#include "command.hpp"
#include "terminal.hpp"

namespace batchbayes::cli {
namespace {

constexpr int failed_job = 1;
constexpr int wrong_call = 2;

void declare(CLI::App& verb, const Argument& argument) {
  std::visit(
      [&]<class Target>(const Target& target) {
        if constexpr (std::same_as<Target, bool*>) {
          verb.add_flag(argument.name, *target, argument.help);
        } else if constexpr (std::same_as<Target, Argument::Switch>) {
          verb.add_flag_callback(argument.name, target.set, argument.help);
        } else {
          CLI::Option* option = nullptr;
          if constexpr (std::same_as<Target, Argument::Parser>) {
            option = verb.add_option_function<std::string>(argument.name, target, argument.help);
          } else {
            option = verb.add_option(argument.name, *target, argument.help);
          }
          option->type_name(argument.value_name)->required(argument.required);
          // A list would otherwise swallow the file names that follow it.
          if (option->nonpositional() && option->get_expected_max() > 1) {
            option->delimiter(',')->allow_extra_args(false);
          }
        }
      },
      argument.target);
}

/// OpenBLAS starts threads as it loads. We never use them, and they spin for a good part of a short
/// job.
void stop_blas_threads() {
  if (auto* limit =
          reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "openblas_set_num_threads")))
    limit(1);
  if (auto* stop = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "blas_thread_shutdown_")))
    stop();
}

int report(std::string_view problem, int status) {
  print_note(fmt::format("batchbayes: error: {}", problem));
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Fits and scores Bayes classifiers and logistic regression, on the CPU or on a GPU.",
               "batchbayes");
  app.set_version_flag("--version", fmt::format("batchbayes {}", version()));
  app.require_subcommand(0, 1);
  app.footer(
      "Example:\n  batchbayes fit iris.csv --model qda --label species -o iris.model\n"
      "  batchbayes predict iris.model iris.csv --proba");

  const std::array commands{
      fit_command(),  predict_command(), evaluate_command(), inspect_command(), stats_command(),
      tune_command(), project_command(), sample_command(),   bench_command(),   devices_command()};
  for (const auto& command : commands) {
    const Command::Description description = command->describe();
    CLI::App* verb = app.add_subcommand(description.name, description.summary);
    verb->footer("Example:\n  " + description.example);
    for (const Argument& argument : command->arguments()) declare(*verb, argument);
    verb->callback([&command] { command->run(); });
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto verbs = app.get_subcommands();
    return report(fmt::format("{}; see `batchbayes {}--help`", error.what(),
                              verbs.empty() ? "" : verbs[0]->get_name() + " "),
                  wrong_call);
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return wrong_call;
  }
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
             ? 0
             : report(
                   "cannot write to standard output; check that its reader is still there, and "
                   "that there is room",
                   failed_job);
}

}  // namespace
}  // namespace batchbayes::cli

int main(int argc, char** argv) {
  namespace cli = batchbayes::cli;
  cli::handle_signals();
  cli::stop_blas_threads();
  try {
    return cli::run(argc, argv);
  } catch (const batchbayes::UsageError& error) {
    return cli::report(error.what(), cli::wrong_call);
  } catch (const std::bad_alloc&) {
    return cli::report("out of memory; try a smaller --batch-rows", cli::failed_job);
  } catch (const std::exception& error) {
    return cli::report(error.what(), cli::failed_job);
  }
}
