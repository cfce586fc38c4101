// Shares a tensor out among blocks, and visits each element once.
#pragma once

#include <logitkit/detail/diagnostics/readers.cuh>
#include <logitkit/detail/plain_launch.cuh>
#include <logitkit/diagnostics/check.hpp>

#include <cuda/cmath>

#include <algorithm>

namespace logitkit::diagnostics::detail {

inline constexpr int block_threads = 256;

/// Rows are cut into aligned runs, of which the first and last may be partial. A block takes consecutive
/// runs.
template <class Reader>
class walk {
 public:
  /// Contiguous elements are best given as one row.
  walk(Reader reader, std::int64_t rows, std::int64_t columns, std::int64_t max_blocks)
      : reader_(reader), has_rows_(rows > 1), columns_(columns) {
    const int most_lead = has_rows_ && reader.lead(1) != reader.lead(0) ? width - 1 : reader.lead(0);
    runs_per_row_ = cuda::ceil_div(columns + most_lead, std::int64_t{width});
    share_out(0, rows * runs_per_row_, max_blocks);
  }

  /// A walk over only one block's runs.
  [[nodiscard]] walk within_block(int block, std::int64_t max_blocks) const {
    walk part = *this;
    const std::int64_t begin = begin_ + (block * runs_per_block_);
    part.share_out(begin, std::min(begin + runs_per_block_, end_), max_blocks);
    return part;
  }

  /// Launches `kernel(*this, arguments...)`, on one block even if there is nothing to read.
  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(walk, Parameters...), cudaStream_t stream, const Arguments&... arguments) const {
    const auto blocks =
        static_cast<unsigned>(std::max<std::int64_t>(cuda::ceil_div(end_ - begin_, runs_per_block_), 1));
    LOGITKIT_CHECK(
        logitkit::detail::launch_plain(kernel, blocks, block_threads, stream, *this, arguments...));
  }

  /// Calls `visit(index, values)` for this thread's runs. The elements of a partial run come one at a time.
  template <class Visit>
  LOGITKIT_DEVICE void for_each_run(Visit visit) const {
    const std::int64_t begin = begin_ + (blockIdx.x * runs_per_block_);
    const std::int64_t end = min(begin + runs_per_block_, end_);
#pragma unroll 1
    for (std::int64_t first = begin + threadIdx.x; first < end;
         first += std::int64_t{depth} * block_threads) {
      visit_runs(first, end, visit);
    }
  }

  // Not [[nodiscard]]: the host pass of nvcc 12.9 takes this to return void.
  LOGITKIT_DEVICE auto element(std::int64_t index) const {
    const std::int64_t row = has_rows_ ? index / columns_ : 0;
    return read_one(reader_, row, index - (row * columns_));
  }

 private:
  static constexpr int width = Reader::width;
  static constexpr int depth = Reader::depth;

  struct place {
    std::int64_t row;
    std::int64_t column;  ///< Negative for a row's first run if that is partial.
  };

  // A block gets at least what it can have in flight, and whole warps' worth.
  void share_out(std::int64_t begin, std::int64_t end, std::int64_t max_blocks) {
    begin_ = begin;
    end_ = end;
    const std::int64_t runs =
        std::max(cuda::ceil_div(end - begin, max_blocks), std::int64_t{depth} * block_threads);
    runs_per_block_ = cuda::ceil_div(runs, std::int64_t{32}) * 32;
  }

  [[nodiscard]] LOGITKIT_DEVICE place place_of(std::int64_t nth_run) const {
    if (!has_rows_) return {0, (nth_run * width) - reader_.lead(0)};
    const std::int64_t row = nth_run / runs_per_row_;
    return {row, ((nth_run - (row * runs_per_row_)) * width) - reader_.lead(row)};
  }

  template <class Visit>
  LOGITKIT_DEVICE void visit_runs(std::int64_t first, std::int64_t end, Visit& visit) const {
    typename Reader::template loaded<width> loaded[depth];
    std::int64_t index[depth];
    bool whole[depth];
    unsigned partial = 0;
#pragma unroll
    for (int i = 0; i < depth; ++i) {
      const std::int64_t nth_run = first + (std::int64_t{i} * block_threads);
      const auto [row, column] = place_of(nth_run);
      index[i] = (row * columns_) + column;
      whole[i] = nth_run < end && column >= 0 && column <= columns_ - width;
      if (whole[i]) {
        loaded[i] = reader_.template load<width, true>(row, column);
      } else if (nth_run < end) {
        partial |= 1U << i;
      }
    }
#pragma unroll
    for (int i = 0; i < depth; ++i) {
      if (whole[i]) visit(index[i], reader_.template widen<width>(loaded[i]));
    }
#pragma unroll 1
    for (; partial != 0; partial >>= 1U, first += block_threads) {
      if ((partial & 1U) != 0) visit_elements(place_of(first), visit);
    }
  }

  template <class Visit>
  LOGITKIT_DEVICE void visit_elements(place start, Visit& visit) const {
    const std::int64_t end = min(start.column + width, columns_);
#pragma unroll 1
    for (std::int64_t column = max(start.column, std::int64_t{0}); column < end; ++column) {
      visit((start.row * columns_) + column, read_one(reader_, start.row, column));
    }
  }

  Reader reader_;
  bool has_rows_;
  std::int64_t columns_;
  std::int64_t runs_per_row_ = 0;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
  std::int64_t runs_per_block_ = 0;
};

template <class Reader>
walk<Reader> walk_over(const tensor_view& tensor, std::int64_t max_blocks) {
  const bool flat = tensor.is_contiguous();
  return {Reader(tensor, tensor.stride()), flat ? 1 : tensor.rows(), flat ? tensor.size() : tensor.columns(),
          max_blocks};
}

/// A contiguous tensor takes the rows of one that is not.
template <class Actual, class Expected>
walk<pair_reader<Actual, Expected>> walk_over(const tensor_view& actual, const tensor_view& expected,
                                              std::int64_t max_blocks) {
  const tensor_view& shaped = actual.is_contiguous() ? expected : actual;
  const std::int64_t rows = shaped.is_contiguous() ? 1 : shaped.rows();
  const std::int64_t columns = shaped.size() / rows;
  const auto stride_of = [&](const tensor_view& tensor) {
    return tensor.is_contiguous() ? columns : tensor.stride();
  };
  return {{Actual(actual, stride_of(actual)), Expected(expected, stride_of(expected))},
          rows,
          columns,
          max_blocks};
}

}  // namespace logitkit::diagnostics::detail
