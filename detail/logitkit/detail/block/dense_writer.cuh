// Writes a part of the final distribution in full. The logits come from the cache, if the part is short
// enough.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/thread/dense_row.cuh>
#include <logitkit/detail/thread/normaliser.cuh>

#ifndef PREFETCH_FROM
#define PREFETCH_FROM 16
#endif
namespace logitkit::detail {

/// For every thread, once the block is done with all other reading: the output may be the input.
template <class Part>
class dense_writer {
  using slice_t = Part::slice_t;

 public:
  LOGITKIT_DEVICE dense_writer(Part& part, const row_job& job, int row) : part_(part), job_(job), row_(row) {}

  LOGITKIT_DEVICE void write(const normaliser& final, row_scale scale, rank_t floor) const {
    // Each output gets a pass of its own, and one that overwrites the input must come last.
    const bool values_first = job_.values.data != part_.reader().row();
#pragma unroll 1
    for (int turn = 0; turn < 2; ++turn) {
      const bool of_values = values_first == (turn == 0);
      const dense_rows& rows = of_values ? job_.values : job_.logits;
      if (rows.data == nullptr) continue;
      const dense_row out(rows, row_);
      content kind = job_.log_values ? content::logprobs : content::probabilities;
      if (!of_values) {
        const bool overflows = fabsf(final.tempered(value_of(scale.top_key), false)) > out.largest();
        kind = overflows ? content::shifted_logits : content::logits;
      }
      write(out, kind, final, floor);
      __syncthreads();
    }
    write_padding();
  }

  LOGITKIT_DEVICE void write_flagged() const {
    fill(job_.values, part_.first_token(0), part_.reader().end(), ieee::nan);
    fill(job_.logits, part_.first_token(0), part_.reader().end(), ieee::nan);
    write_padding();
  }

 private:
  enum class content : std::uint8_t { probabilities, logprobs, logits, shifted_logits };

  template <int Items>
  LOGITKIT_DEVICE static void convert(slice<Items>& values, content kind, const normaliser& final,
                                      rank_t floor) {
    if (floor != keep_all) values.drop_below(values.cut_at(floor));
    if (kind == content::probabilities) {
      values.transform([&](float x, int /*token*/) { return final.probability(x); });
    } else if (kind == content::logprobs) {
      values.transform([&](float x, int /*token*/) { return final.logprob(x); });
    } else {
      values.transform(
          [&](float x, int /*token*/) { return final.tempered(x, kind == content::shifted_logits); });
    }
  }

  LOGITKIT_DEVICE void write(const dense_row& out, content kind, const normaliser& final,
                             rank_t floor) const {
    constexpr int step = Part::threads * Part::items;
    const int end = part_.reader().end();
    // Slices follow the output's alignment, since misaligned loads are cheap and misaligned stores are not.
    const int start = out.aligned_from(part_.first_token(0));
    if (const int token = part_.first_token(0) + thread_id(); token < min(start, end)) {
      slice<1> head{token, {part_.reader().at(token)}};
      convert(head, kind, final, floor);
      out.store(token, head.values[0]);
    }

    const auto reader = part_.reader().starting_at(start, part_.vocab());
    int first = start + (thread_id() * Part::items);
    const auto where_to_read = [&](int token) { return may_keep_any(token, floor) ? token : end; };
    int read_at = where_to_read(first);
    auto raw = reader.fetch(read_at);
#pragma unroll 1
    for (int left = end - start - (part_.team().warp() * warp_threads * Part::items); left > 0;
         left -= step, first += step) {
      slice_t values = reader.unpack(raw, read_at);
      read_at = where_to_read(first + step);
      raw = reader.fetch(read_at);
      if (left > PREFETCH_FROM * step && floor == keep_all) reader.prefetch(first + (4 * step));
      values.first = first;
      convert(values, kind, final, floor);
      out.store(values, end);
    }
  }

  // Spares reading a slice whose one or two groups are filtered out whole.
  [[nodiscard]] LOGITKIT_DEVICE bool may_keep_any(int first, rank_t floor) const {
    if (floor == keep_all || !part_.has_summaries() || first >= part_.reader().end()) return true;
    const auto max_at = [&](int token) {
      return part_.group_max(part_.group_of(min(token, part_.reader().end() - 1)));
    };
    return ieee::at_least(ieee::max(max_at(first), max_at(first + Part::items - 1)),
                          lowest_kept(floor, first));
  }

  LOGITKIT_DEVICE void write_padding() const {
    if (!Part::team_t::is_leader()) return;
    fill(job_.values, part_.vocab(), job_.values.columns, job_.log_values ? -ieee::infinity : 0);
    fill(job_.logits, part_.vocab(), job_.logits.columns, -ieee::infinity);
  }

  LOGITKIT_DEVICE void fill(const dense_rows& rows, std::int64_t begin, std::int64_t end, float value) const {
    if (rows.data == nullptr) return;
#pragma unroll 1
    for (std::int64_t column = begin + thread_id(); column < end; column += Part::threads)
      dense_row(rows, row_).store(column, value);
  }

  Part& part_;
  const row_job& job_;
  int row_;
};

}  // namespace logitkit::detail
