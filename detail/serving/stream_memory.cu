#include "stream_memory.hpp"

#include <logitkit/detail/listed_slots.cuh>

#include <algorithm>
#include <cstring>

#include "errors.hpp"

namespace logitkit::detail::serving {
namespace {

using word = std::uint32_t;

constexpr unsigned threads = 1024;
constexpr std::size_t piece_bytes = threads * sizeof(word);
constexpr std::size_t staging_bytes = std::size_t{4} << 20U;
constexpr std::size_t max_pieces = 16384;

__global__ void copy_pieces(const stream_memory::piece* pieces) {
  __shared__ stream_memory::piece piece;
  if (threadIdx.x == 0) piece = pieces[blockIdx.x];
  __syncthreads();
  if ((reinterpret_cast<std::uintptr_t>(piece.to) | piece.bytes) % sizeof(word) != 0) {
    for (std::size_t i = threadIdx.x; i < piece.bytes; i += threads) piece.to[i] = piece.from[i];
  } else if (threadIdx.x < piece.bytes / sizeof(word)) {
    reinterpret_cast<word*>(piece.to)[threadIdx.x] = reinterpret_cast<const word*>(piece.from)[threadIdx.x];
  }
}

}  // namespace

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  throw_if_failed(cudaStreamIsCapturing(stream, &capture));
  return capture != cudaStreamCaptureStatusNone;
}

stream_memory::stream_memory(cudaStream_t stream)
    : stream_(stream), staged_(on_host<std::byte>(staging_bytes)), pieces_(on_host<piece>(max_pieces)) {}

stream_memory::~stream_memory() { cudaStreamSynchronize(stream_); }

void* stream_memory::allocate_on_device(std::size_t bytes) {
  auto& owner = allocations_.emplace_back(nullptr, cudaFree);
  void* memory = nullptr;
  throw_if_failed(cudaMalloc(&memory, bytes));
  owner.reset(memory);
  throw_if_failed(cudaMemsetAsync(memory, 0, bytes, stream_));
  return memory;
}

void* stream_memory::allocate_on_host(std::size_t bytes) {
  auto& owner = allocations_.emplace_back(nullptr, cudaFreeHost);
  void* memory = nullptr;
  throw_if_failed(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped));
  owner.reset(memory);
  return memory;
}

void stream_memory::write_bytes(std::byte* to, std::span<const std::byte> values) {
  for (std::size_t done = 0; done < values.size(); done += piece_bytes) {
    const std::size_t bytes = std::min(piece_bytes, values.size() - done);
    if (piece_count_ == max_pieces || staged_bytes_ + bytes > staging_bytes) wait();
    std::memcpy(staged_ + staged_bytes_, values.data() + done, bytes);
    pieces_[piece_count_++] = {to + done, staged_ + staged_bytes_, bytes};
    staged_bytes_ += cuda::ceil_div(bytes, sizeof(word)) * sizeof(word);
  }
}

void stream_memory::flush() {
  const auto blocks = static_cast<unsigned>(piece_count_ - flushed_pieces_);
  if (blocks == 0) return;
  const piece* first = pieces_ + flushed_pieces_;
  flushed_pieces_ = piece_count_;
  throw_if_failed(launch_plain(copy_pieces, blocks, threads, stream_, first));
}

void stream_memory::wait() {
  flush();
  throw_if_failed(cudaStreamSynchronize(stream_));
  staged_bytes_ = piece_count_ = flushed_pieces_ = 0;
}

void stream_memory::read_bytes(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  flush();
  throw_if_failed(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_));
  wait();
}

}  // namespace logitkit::detail::serving
