# Parsing these takes nearly half the time of a typical source.
set(common_headers
  <algorithm> <cmath> <filesystem> <functional> <map> <memory> <optional> <span> <string>
  <unordered_map> <variant> <vector> <fmt/format.h> <tbb/parallel_for.h>)

# For targets with many C++ sources. Further arguments are more headers.
function(precompile target)
  target_precompile_headers(${target} PRIVATE ${common_headers} ${ARGN})
endfunction()
