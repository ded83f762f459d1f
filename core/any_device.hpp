#pragma once

/// For functions that kernels share with the host, and that cannot be `constexpr`.
#ifdef __CUDACC__
#define BATCHBAYES_ANY_DEVICE __host__ __device__
#else
#define BATCHBAYES_ANY_DEVICE
#endif
