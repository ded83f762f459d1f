target_sources(batchbayes PRIVATE
  cuda_module.cpp
  selection.cpp
  self_check.cpp
  versions.cpp)
