// The parts of the CUDA backend.
#pragma once

#include <memory>

#include "core/backend.hpp"
#include "cuda/runtime/libraries.hpp"
#include "dispatch/cuda_module.hpp"

namespace batchbayes::cuda {

std::unique_ptr<detail::MomentAccumulator> make_accumulator(int device,
                                                            detail::KernelVariant variant,
                                                            detail::ScatterShape shape,
                                                            Index features, Index tile_rows);

std::unique_ptr<detail::Counter> make_counter(int device, Index tile_rows);

std::unique_ptr<detail::LogisticObjective> make_objective(int device, Index tile_rows);

std::vector<detail::Breakdown> invert_factors(std::span<detail::PackedMatrix* const> covariances,
                                              Index order, const Stream& stream,
                                              Libraries& libraries);

detail::Versions versions();

Ceilings measure_ceilings(const BenchmarkOptions& how, const Stream& stream, Libraries& libraries);

std::unique_ptr<detail::FormScorer> make_scorer(int device, detail::KernelVariant variant,
                                                detail::ScoreForms forms, Index tile_rows);

std::unique_ptr<detail::CategoryEncoder> make_encoder(int device);

std::unique_ptr<detail::RowMeasurer> make_measurer(int device);

std::unique_ptr<detail::Drawer> make_drawer(int device, const detail::DrawTables& tables);

std::unique_ptr<detail::Evaluator> make_evaluator(int device, detail::TallyLayout layout);

}  // namespace batchbayes::cuda
