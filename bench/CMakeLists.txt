find_package(benchmark REQUIRED)

add_library(bench_jobs STATIC host_jobs.cpp workloads.cpp)
target_link_libraries(bench_jobs PUBLIC batchbayes_synthetic benchmark::benchmark)

add_executable(bench_cpu cpu_main.cpp)
target_link_libraries(bench_cpu PRIVATE bench_jobs)

add_library(bench_native MODULE native_calls.cpp)
target_link_libraries(bench_native PRIVATE batchbayes hwy::hwy)

add_library(bench_task_recorder MODULE task_recorder.cpp)
target_link_libraries(bench_task_recorder PRIVATE TBB::tbb)

if(BATCHBAYES_HAS_CUDA)
  add_executable(bench_gpu gpu_ceilings.cpp gpu_jobs.cpp gpu_main.cpp)
  target_link_libraries(bench_gpu PRIVATE
    bench_jobs batchbayes_cuda_runtime nlohmann_json::nlohmann_json CUDA::cudart_static CUDA::cublas)
  add_dependencies(bench_gpu batchbayes_cuda)
endif()
