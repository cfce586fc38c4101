#pragma once

#include <logitkit/diagnostics/catch2.hpp>
#include <logitkit/diagnostics/check.hpp>
#include <logitkit/diagnostics/device.hpp>
#include <logitkit/diagnostics/memory_watch.hpp>
#include <logitkit/diagnostics/npy.hpp>
#include <logitkit/diagnostics/print.hpp>
#include <logitkit/diagnostics/scan.hpp>
#include <logitkit/diagnostics/stall.hpp>
#include <logitkit/diagnostics/summary.hpp>
#include <logitkit/diagnostics/text.hpp>
#include <logitkit/diagnostics/timer.hpp>

#include <catch2/catch_test_macros.hpp>

#include <iostream>
#include <vector>

#include "context.hpp"

namespace manual::page {

using namespace logitkit::diagnostics;
using logitkit::logits_view;

extern std::int64_t size, columns, limit, batch, heads, dim;
extern int layers;
extern float *d_hidden, *d_matrix;
extern __half* d_half;
extern void* void_pointer;
extern std::vector<float> host_vector, got, expected;
extern tensor_view tensor;

void run_layer(int layer, cudaStream_t stream);
void launch(cudaStream_t stream);
void serve_request();

}  // namespace manual::page
