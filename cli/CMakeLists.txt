add_executable(batchbayes_cli
  arguments.cpp
  bench.cpp
  bench_text.cpp
  devices.cpp
  evaluate.cpp
  evaluation_text.cpp
  fit.cpp
  inspect.cpp
  main.cpp
  model_arguments.cpp
  model_input.cpp
  predict.cpp
  printing.cpp
  project.cpp
  sample.cpp
  scoring_job.cpp
  stats.cpp
  streamed_job.cpp
  table_output.cpp
  terminal.cpp
  training_input.cpp
  tune.cpp)
if(BATCHBAYES_HAS_ARROW)
  add_dependencies(batchbayes_cli batchbayes_arrow)
endif()
precompile(batchbayes_cli <nlohmann/json.hpp>)
set_target_properties(batchbayes_cli PROPERTIES OUTPUT_NAME batchbayes)
target_link_libraries(batchbayes_cli PRIVATE
  batchbayes batchbayes_synthetic CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
