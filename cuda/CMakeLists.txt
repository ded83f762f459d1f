# Streams, memory and cuBLAS, with no kernel of ours. Tests and benchmarks on a card use them too.
set(runtime_sources
  runtime/allocator.cpp
  runtime/check.cpp
  runtime/libraries.cpp
  runtime/memory.cpp
  runtime/streams.cpp
  runtime/transfer.cpp)
set(host_sources
  ceilings.cpp
  cuda_backend.cpp
  encoder.cpp
  fit/accumulator.cpp
  fit/counter.cpp
  fit/factors.cpp
  fit/mixer.cpp
  fit/objective.cpp
  fit/outer_products.cpp
  fit/products.cpp
  fit/row_grouper.cpp
  fit/row_pile.cpp
  fit/scatter_store.cpp
  fit/spectra.cpp
  fit/tile_reducer.cpp
  fit/wave_sum.cpp
  measurer.cpp
  memory_services.cpp
  runtime/solver.cpp
  runtime/tile_feeder.cpp
  runtime/tile_size.cpp
  scoring/device_covariances.cpp
  scoring/device_filter.cpp
  scoring/device_form.cpp
  scoring/raw_covariances.cpp
  scoring/result_stage.cpp
  scoring/scorer.cpp
  versions.cpp)
set(kernel_sources
  kernels/around_products.cu
  kernels/categories.cu
  kernels/centre_rows.cu
  kernels/class_bounds.cu
  kernels/class_moments.cu
  kernels/class_sums.cu
  kernels/counts.cu
  kernels/epilogue.cu
  kernels/group_rows.cu
  kernels/labels.cu
  kernels/logistic.cu
  kernels/ordered_sums.cu
  kernels/pack_model.cu
  kernels/pile_rows.cu
  kernels/row_lengths.cu
  kernels/scatter.cu
  kernels/spectral_distances.cu
  kernels/stack_rows.cu
  kernels/table_terms.cu
  kernels/tensor_scatter.cu
  kernels/tensor_scores.cu
  kernels/triangles.cu
  kernels/triangular_distances.cu
  kernels/widen_rows.cu)

# The plain host harness links these objects too.
add_library(batchbayes_cuda_runtime OBJECT ${runtime_sources})
add_library(batchbayes_cuda_host OBJECT ${host_sources})
foreach(target batchbayes_cuda_runtime batchbayes_cuda_host)
  precompile(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(${target} PUBLIC batchbayes batchbayes_internal TBB::tbb CUDA::toolkit)
endforeach()
# Kernels call the core's constexpr functions.
target_compile_options(batchbayes_cuda_host INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo>")

add_library(batchbayes_cuda MODULE ${kernel_sources} runtime/solver_library.cpp)
target_link_libraries(batchbayes_cuda PRIVATE
  batchbayes_cuda_runtime batchbayes_cuda_host CUDA::cudart_static CUDA::cublas ${CMAKE_DL_LIBS})
# Their sums have to stay in registers. For older cards they are empty, which leaves parts unused.
set_source_files_properties(kernels/tensor_scatter.cu kernels/tensor_scores.cu PROPERTIES
  COMPILE_OPTIONS "-Xptxas=--warn-on-spills,--warn-on-local-memory-usage;--diag-suppress=177")
target_link_options(batchbayes_cuda PRIVATE LINKER:--no-undefined)

# Only these differ by architecture, so a build for one still checks them for the older ones.
if(BATCHBAYES_TESTS AND NOT "75-real" IN_LIST CMAKE_CUDA_ARCHITECTURES)
  add_library(older_tensor_kernels OBJECT kernels/tensor_scatter.cu kernels/tensor_scores.cu)
  target_link_libraries(older_tensor_kernels PRIVATE batchbayes_cuda_host)
  set_target_properties(older_tensor_kernels PROPERTIES CUDA_ARCHITECTURES "75-real;80-real")
endif()

# The tests compile the same files for the host.
list(APPEND host_sources ${runtime_sources})
list(TRANSFORM host_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM kernel_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(BATCHBAYES_CUDA_HOST_SOURCES ${host_sources} PARENT_SCOPE)
set(BATCHBAYES_CUDA_KERNEL_SOURCES ${kernel_sources} PARENT_SCOPE)
