// The entry point for libFuzzer. tools/fuzz.sh sets the two variables.
#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const format = std::getenv("BATCHBAYES_FUZZ_FORMAT");
  static const char* const scratch = std::getenv("BATCHBAYES_FUZZ_SCRATCH");
  batchbayes::test::try_input(format, {reinterpret_cast<const char*>(data), size}, scratch);
  return 0;
}
