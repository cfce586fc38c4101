// Writes a part of the final distribution in full. The logits come from the cache, if the part is short
// enough.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/thread/dense_row.cuh>
#include <logitkit/detail/thread/normaliser.cuh>

namespace logitkit::detail {

/// For every thread, once the block is done with all other reading: the output may be the input.
template <class Part>
class dense_writer {
  using slice_t = Part::slice_t;
  using reader_t = Part::reader_t;
  // Otherwise only min-p and greedy rows are filtered, and they go the general way.
  static constexpr bool mostly_filters = has(Part::kind, feature::search);

 public:
  LOGITKIT_DEVICE dense_writer(Part& part, Part::job_t job, int row) : part_(part), job_(job), row_(row) {}

  LOGITKIT_DEVICE void write(const normaliser& final, row_scale scale, rank_t floor) const {
    // Each output gets a pass of its own, and one that overwrites the input must come last.
    const bool has_both = job_.writes_values() && job_.writes_logits();
    bool of_values = job_.writes_values() && !(has_both && is_input(job_->values));
#pragma unroll 1
    for (int left = has_both ? 2 : 1;; of_values = !of_values) {
      const dense_row out(of_values ? job_->values : job_->logits, row_);
      const bool overflows = fabsf(final.tempered(false)(value_of(scale.top_key))) > out.largest();
      write_one({out, final, of_values ? final.logprob() : final.tempered(overflows), floor,
                 of_values && !job_->log_values});
      if (--left == 0) break;
      __syncthreads();
    }
    write_padding();
  }

  /// One-hot at a token, or with -1 NaN throughout.
  LOGITKIT_DEVICE void write_fixed(int token) const {
    const auto write_to = [&](const dense_rows& rows, bool holds_logs) {
      const float never = holds_logs ? -ieee::infinity : 0;
      fill(rows, part_.first_token(0), part_.reader().end(), token < 0 ? ieee::nan : never);
      // The thread that has just written there.
      const int offset = token - part_.first_token(0);
      if (rows.data != nullptr && offset >= 0 && token < part_.reader().end() &&
          offset % Part::threads == thread_id())
        dense_row(rows, row_).store(token, holds_logs ? 0 : 1);
    };
    write_to(job_->values, job_->log_values);
    if (job_.writes_logits()) write_to(job_->logits, true);
    write_padding();
  }

 private:
  struct output {
    dense_row row;
    normaliser final;
    linear_map map;
    rank_t floor;
    bool holds_probabilities;  // Otherwise what `map` gives.

    [[nodiscard]] LOGITKIT_DEVICE float convert(float x) const {
      return holds_probabilities ? final.probability(x) : map(x);
    }
  };

  [[nodiscard]] LOGITKIT_DEVICE bool is_input(const dense_rows& rows) const {
    return dense_row(rows, row_).starts_at(part_.reader().loader().row());
  }

  LOGITKIT_DEVICE void write_one(const output& out) const
    requires Part::holds_values
  {
    slice_t values = part_.values();
    values.drop_below(values.cut_at(out.floor));
    values.transform([&](float x, int /*token*/) { return out.convert(x); });
    if (out.row.aligned_from(0) == 0) return out.row.store(values, part_.vocab());
    out.row.store_one_by_one(values, part_.vocab());
  }

  LOGITKIT_DEVICE void write_one(const output& out) const {
    using tile_t = Part::tile_t;
    const int end = part_.reader().end();
    // Slices follow the output's alignment, since misaligned loads are cheap and misaligned stores are not.
    const int start = out.row.aligned_from(part_.first_token(0));
    const reader_t reader = part_.reader().starting_at(start, part_.vocab());
    const auto wanted = [&](int first) { return !mostly_filters || may_keep_any(first, out.floor); };
    tile_t tile(reader, start, wanted);
    if (const int token = part_.first_token(0) + thread_id(); token < min(start, end)) [[unlikely]] {
      const float value = reader.at(token);
      out.row.store(
          token, out.convert(ieee::at_least(value, lowest_kept(out.floor, token)) ? value : -ieee::infinity));
    }
#pragma unroll 1
    for (int left = tile_t::left_for(part_.team().warp(), end - start); left > 0; left -= tile_t::tokens) {
      if (reader.has_processors() || (!mostly_filters && out.floor != keep_all) || !tile.make_simple(reader))
          [[unlikely]] {
        tile.for_each_raw(reader, left, [&](slice_t& values) {
          reader.process_anywhere(values);
          filter(values, out.floor);
          values.transform([&](float x, int /*token*/) { return out.convert(x); });
          out.row.store(values, end);
        });
      } else if (out.holds_probabilities) {
        write_simple(tile, reader, left, out,
                     [&](float x, int /*token*/) { return out.final.probability(x); });
      } else {
        write_simple(tile, reader, left, out, [&](float x, int /*token*/) { return out.map(x); });
      }
      if (left > tile_t::tokens) tile.advance(reader, wanted);
    }
  }

  template <class Tile, class Convert>
  LOGITKIT_DEVICE void write_simple(Tile& tile, const reader_t& reader, int left, const output& out,
                                    Convert convert) const {
    const auto write_as = [&]<dense_type Type>() {
      tile.for_each_simple(reader, left, [&](slice_t& values) {
        if (mostly_filters) filter(values, out.floor);
        values.transform(convert);
        out.row.template store_whole<Type>(values, reader.end());
      });
    };
    if (out.row.type() == dense_type::f32) {
      write_as.template operator()<dense_type::f32>();
    } else if (out.row.type() == dense_type::f16) {
      write_as.template operator()<dense_type::f16>();
    } else {
      write_as.template operator()<dense_type::bf16>();
    }
  }

  // A slice that was not worth reading holds junk, all of which goes.
  LOGITKIT_DEVICE void filter(slice_t& values, rank_t floor) const {
    if (floor != keep_all)
      values.drop_below(may_keep_any(values.first, floor) ? values.cut_at(floor) : ieee::nan);
  }

  // False if the slice's one or two groups are filtered out whole.
  [[nodiscard]] LOGITKIT_DEVICE bool may_keep_any(int first, rank_t floor) const {
    if (floor == keep_all || !part_.has_summaries()) return true;
    const auto max_at = [&](int token) {
      return part_.group_max(min(part_.group_of(token), part_.plane_length() - 1));
    };
    return first < part_.reader().end() &&
           ieee::at_least(
               ieee::max(max_at(first), max_at(min(first + Part::items, part_.reader().end()) - 1)),
               lowest_kept(floor, first));
  }

  LOGITKIT_DEVICE void write_padding() const {
    if (job_->values.columns <= part_.vocab() && !job_.writes_logits()) [[likely]]
      return;
    if (!Part::team_t::is_leader()) return;
    fill(job_->values, part_.vocab(), job_->values.columns, job_->log_values ? -ieee::infinity : 0);
    if (job_.writes_logits()) fill(job_->logits, part_.vocab(), job_->logits.columns, -ieee::infinity);
  }

  LOGITKIT_DEVICE void fill(const dense_rows& rows, std::int64_t begin, std::int64_t end, float value) const {
    if (rows.data == nullptr) return;
#pragma unroll 1
    for (std::int64_t column = begin + thread_id(); column < end; column += Part::threads)
      dense_row(rows, row_).store(column, value);
  }

  Part& part_;
  Part::job_t job_;
  int row_;
};

}  // namespace logitkit::detail
