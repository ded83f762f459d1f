// Plain C++ calls that the Python suites load, so that they share one process and its arrays.
#include <hwy/targets.h>

#include <optional>
#include <string>

#include <batchbayes/batchbayes.hpp>

namespace {

using namespace batchbayes;

std::optional<Model> fitted;
std::optional<Scorer> scorer;

}  // namespace

/// Highway gives better instruction sets lower bits.
extern "C" void hold_to_avx2() { hwy::DisableTargets(HWY_AVX2 - 1); }

extern "C" const char* instruction_set() {
  static std::string name;
  name = list_devices().instruction_sets[0];
  return name.c_str();
}

extern "C" void fit_rows(const char* model, const float* x, const std::int32_t* labels, Index rows,
                         Index features) {
  fitted.reset();
  fitted = fit({x, rows, features}, std::span(labels, rows), {.model = parse_model_kind(model)},
               {.backend = Backend::cpu});
}

extern "C" void prepare_scoring() {
  scorer.emplace(fitted.value(), Execution{.backend = Backend::cpu});
}

/// Returns the first posterior.
extern "C" float score_rows(const float* x, Index rows, Index features) {
  return scorer.value().predict<float>({x, rows, features}, {.proba = true}).proba[0];
}
