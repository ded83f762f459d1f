#pragma once

#include <filesystem>
#include <string_view>

namespace batchbayes::test {

/// Writes the bytes to a file in `scratch`, and uses it as the program would. `format` is csv, npy,
/// svm, model or stats. Returns false if they are refused with a `batchbayes::Error`; any other
/// exception is a fault.
bool try_input(std::string_view format, std::string_view bytes,
               const std::filesystem::path& scratch);

}  // namespace batchbayes::test
