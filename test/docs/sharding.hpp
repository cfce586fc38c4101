#pragma once

#include <nccl.h>

#include "context.hpp"

namespace manual::page {

using namespace logitkit;

extern float* d_slice;
extern void* d_workspace;
extern std::int64_t columns, offset;
extern std::size_t bytes;
extern std::int32_t rank, ranks;
extern ncclComm_t communicator;

void all_gather(const void* sent, void* gathered, std::size_t count, cudaStream_t on);

}  // namespace manual::page
