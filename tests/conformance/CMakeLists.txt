add_library(conformance_base STATIC conformance.cpp)
target_link_libraries(conformance_base PUBLIC test_support)
optimise_lightly(conformance_base)

add_library(conformance_suite OBJECT
  bad_rows_test.cpp
  benchmark_test.cpp
  calibration_test.cpp
  degenerate_test.cpp
  derived_test.cpp
  discrete_test.cpp
  formulas_test.cpp
  hard_cases_test.cpp
  logistic_test.cpp
  metrics_test.cpp
  precision_test.cpp
  properties_test.cpp
  pruning_test.cpp
  published_test.cpp
  stack_test.cpp
  tuning_test.cpp
  unusual_rows_test.cpp
  wide_test.cpp)
target_link_libraries(conformance_suite PUBLIC conformance_base rapidcheck)
optimise_lightly(conformance_suite)
precompile(conformance_suite <gmock/gmock.h>)

add_executable(conformance main.cpp)
target_link_libraries(conformance PRIVATE conformance_suite hwy::hwy)
optimise_lightly(conformance)

if(BATCHBAYES_HAS_CUDA)
  target_sources(conformance_suite PRIVATE device_memory_test.cpp tensor_test.cpp)
  target_include_directories(conformance_suite SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(conformance PRIVATE batchbayes_cuda_runtime CUDA::cudart_static CUDA::cublas)
  add_dependencies(conformance batchbayes_cuda)
endif()

set(instruction_sets portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets AVX3 AVX2 SSE4)
else()
  list(APPEND instruction_sets cpu)
endif()
foreach(name IN LISTS instruction_sets)
  add_gtests(conformance cpu-${name} cpu --target=${name})
endforeach()
add_gtests(conformance reference reference --target=reference)
add_gtests(conformance gpu gpu --target=cuda)
foreach(kernels tensor library)
  add_gtests(conformance gpu-${kernels} gpu --target=cuda --gpu-kernels=${kernels} FILTER -Tensor.*)
endforeach()
